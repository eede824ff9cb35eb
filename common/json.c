#include "common/json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/utf8.h"

static bool is_plain(uint8_t byte)
{
    return byte >= 0x20 && byte < 0x7f && byte != '"' && byte != '\\' && byte != '<';
}

static void put_string(struct buffer *out, struct span text)
{
    buffer_put_byte(out, '"');
    for (size_t at = 0; at < text.len;) {
        const uint8_t *next = text.data + at;
        size_t len = 0;

        while (at + len < text.len && is_plain(next[len]))
            len++;
        if (len == 0 && *next >= 0x80)
            len = utf8_character_len(span_of(next, text.len - at));

        if (len > 0)
            buffer_put(out, span_of(next, len));
        else if (*next >= 0x80)
            buffer_put_text(out, UTF8_REPLACEMENT);
        else
            buffer_printf(out, *next == '"' || *next == '\\' ? "\\%c" : "\\u%04x", *next);
        at += len ? len : 1;
    }
    buffer_put_byte(out, '"');
}

static void begin_value(struct buffer *out, const char *key)
{
    /* The last byte tells whether a value came before: no value ends in an opening bracket. */
    uint8_t last = out->len ? out->data[out->len - 1] : '[';

    if (last != '[' && last != '{')
        buffer_put_byte(out, ',');
    if (key) {
        put_string(out, span_of_text(key));
        buffer_put_byte(out, ':');
    }
}

void json_begin_object(struct buffer *out, const char *key)
{
    begin_value(out, key);
    buffer_put_byte(out, '{');
}

void json_end_object(struct buffer *out)
{
    buffer_put_byte(out, '}');
}

void json_begin_array(struct buffer *out, const char *key)
{
    begin_value(out, key);
    buffer_put_byte(out, '[');
}

void json_end_array(struct buffer *out)
{
    buffer_put_byte(out, ']');
}

void json_span(struct buffer *out, const char *key, struct span text)
{
    begin_value(out, key);
    put_string(out, text);
}

void json_text(struct buffer *out, const char *key, const char *text)
{
    json_span(out, key, span_of_text(text));
}

void json_put_digits(struct buffer *out, unsigned __int128 value)
{
    char digits[40];
    size_t first = sizeof digits;

    for (; value > UINT64_MAX; value /= 10)
        digits[--first] = (char)('0' + (int)(value % 10));

    /* Dividing 128 bits is a library call, and most values never need it. */
    uint64_t rest = (uint64_t)value;
    do {
        digits[--first] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);
    buffer_put(out, span_of(digits + first, sizeof digits - first));
}

void json_integer(struct buffer *out, const char *key, __int128 value)
{
    begin_value(out, key);
    if (value < 0)
        buffer_put_byte(out, '-');
    json_put_digits(out, value < 0 ? -(unsigned __int128)value : (unsigned __int128)value);
}

void json_number(struct buffer *out, const char *key, double value)
{
    char text[32] = "null";

    /* The fewest digits that read back as the same number. Fifteen leave no noise, and seventeen always suffice. */
    for (int digits = 15; digits <= 17 && isfinite(value); digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    begin_value(out, key);
    buffer_put_text(out, text);
}

void json_bool(struct buffer *out, const char *key, bool value)
{
    begin_value(out, key);
    buffer_put_text(out, value ? "true" : "false");
}

void json_null(struct buffer *out, const char *key)
{
    begin_value(out, key);
    buffer_put_text(out, "null");
}
