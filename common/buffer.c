#include "common/buffer.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/memory.h"

void buffer_fini(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_grow(struct buffer *buffer, size_t extra)
{
    buffer->data = memory_grow(buffer->data, &buffer->capacity, MAX(buffer->len + extra, 64), 1);
}

void buffer_put(struct buffer *buffer, struct span bytes)
{
    if (bytes.len == 0)
        return;
    memcpy(buffer_reserve(buffer, bytes.len), bytes.data, bytes.len);
    buffer->len += bytes.len;
}

void buffer_put_text(struct buffer *buffer, const char *text)
{
    buffer_put(buffer, span_of_text(text));
}

void buffer_put_fixed(struct buffer *buffer, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        buffer_put_byte(buffer, (uint8_t)(value >> (8 * i)));
}

void buffer_put_sized(struct buffer *buffer, struct span bytes)
{
    buffer_put_varint(buffer, bytes.len);
    buffer_put(buffer, bytes);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    size_t room = 128;

    for (;;) {
        va_list arguments;

        va_start(arguments, format);
        int len = vsnprintf((char *)buffer_reserve(buffer, room), room, format, arguments);
        va_end(arguments);

        assert(len >= 0);
        if ((size_t)len < room) {
            buffer->len += (size_t)len;
            return;
        }
        room = (size_t)len + 1;
    }
}

const char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return (const char *)buffer->data;
}

void buffer_consume(struct buffer *buffer, size_t len)
{
    assert(len <= buffer->len);
    if (len > 0 && len < buffer->len)
        memmove(buffer->data, buffer->data + len, buffer->len - len);
    buffer->len -= len;
}
