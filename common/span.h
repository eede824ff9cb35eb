/* Borrowed bytes. Text in a span has no terminator. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct span {
    const uint8_t *data;
    size_t len;
};

/* For "%.*s". */
#define SPAN_FORMAT(span) (int)(span).len, (span).len ? (const char *)(span).data : ""

static inline struct span span_of(const void *data, size_t len)
{
    return (struct span){.data = data, .len = len};
}

static inline struct span span_of_text(const char *text)
{
    return span_of(text, text ? strlen(text) : 0);
}

static inline bool span_equal(struct span a, struct span b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

static inline bool span_is(struct span span, const char *text)
{
    return span_equal(span, span_of_text(text));
}

static inline bool span_starts_with(struct span span, const char *prefix)
{
    size_t len = strlen(prefix);

    return span.len >= len && span_equal(span_of(span.data, len), span_of(prefix, len));
}

/* Byte order, as strcmp() gives it. */
static inline int span_compare(struct span a, struct span b)
{
    size_t shared = a.len < b.len ? a.len : b.len;
    int order = shared ? memcmp(a.data, b.data, shared) : 0;

    return order ? order : (a.len > b.len) - (a.len < b.len);
}
