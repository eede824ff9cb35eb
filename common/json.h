/*
 * Writes JSON straight into a buffer. Unlike a tree of doubles, it keeps 128-bit integers whole and needs no memory
 * beyond its output. Commas are placed for you. `key` is NULL at the top and inside an array.
 */
#pragma once

#include "common/buffer.h"

void json_begin_object(struct buffer *out, const char *key);
void json_end_object(struct buffer *out);
void json_begin_array(struct buffer *out, const char *key);
void json_end_array(struct buffer *out);

/* Invalid UTF-8 becomes U+FFFD. `<` is escaped, so that the result can stand inside a script element. */
void json_span(struct buffer *out, const char *key, struct span text);
void json_text(struct buffer *out, const char *key, const char *text);
void json_integer(struct buffer *out, const char *key, __int128 value);
/* null unless finite. */
void json_number(struct buffer *out, const char *key, double value);
void json_bool(struct buffer *out, const char *key, bool value);
void json_null(struct buffer *out, const char *key);

/* Just the digits, for other text formats too. */
void json_put_digits(struct buffer *out, unsigned __int128 value);
