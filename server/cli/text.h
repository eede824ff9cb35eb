/* Names and numbers, as a terminal shows them. */
#pragma once

#include "common/buffer.h"

/* Appends `text` with U+FFFD for whatever could move the cursor, start an escape or reorder the line. */
void text_put(struct buffer *out, struct span text);
/* The columns that text_put()'s result takes. */
size_t text_width(struct span text);
/* The same as text_put(), within `width` columns: the middle gives way, since C++ names differ at both ends. */
void text_put_fitted(struct buffer *out, struct span text, size_t width);
/* Two indented lines: the text, and a caret under its character number `position`. */
void text_put_caret(struct buffer *out, const char *text, size_t position);

struct number_text {
    char text[48];
};

/* Three digits and a unit: "1.50 s", "12.0 MiB", "3.20 G". */
struct number_text format_amount(double value, const char *unit);
/* "12.3%". It says 0% or 100% only when that is exact. */
struct number_text format_share(double share);
/* "+30.0%", "new" or "0%". */
struct number_text format_change(double base, double change);
/* "20,000" */
struct number_text format_count(int64_t count);
/* "2026-03-01T12:00:00Z", with milliseconds if there are any. */
struct number_text format_time(double unix_seconds);
