/* Growable bytes, written in the encodings that cursor.h reads. All zero is empty. */
#pragma once

#include "common/span.h"

#define VARINT_MAX_BYTES 10

struct buffer {
    uint8_t *data;
    size_t len;
    size_t capacity;
};

void buffer_fini(struct buffer *buffer);
void buffer_grow(struct buffer *buffer, size_t extra);

/* Room for `extra` more bytes. The caller adds what it wrote to `len`. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (!buffer->data || extra > buffer->capacity - buffer->len)
        buffer_grow(buffer, extra);
    return buffer->data + buffer->len;
}

static inline struct span buffer_span(const struct buffer *buffer)
{
    return span_of(buffer->data, buffer->len);
}

static inline void buffer_put_byte(struct buffer *buffer, uint8_t byte)
{
    *buffer_reserve(buffer, 1) = byte;
    buffer->len++;
}

static inline void buffer_put_varint(struct buffer *buffer, uint64_t value)
{
    uint8_t *out = buffer_reserve(buffer, VARINT_MAX_BYTES);

    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    buffer->len = (size_t)(out - buffer->data);
}

static inline void buffer_put_signed(struct buffer *buffer, int64_t value)
{
    buffer_put_varint(buffer, ((uint64_t)value << 1) ^ (uint64_t)(value >> 63));
}

void buffer_put(struct buffer *buffer, struct span bytes);
void buffer_put_text(struct buffer *buffer, const char *text);
void buffer_put_fixed(struct buffer *buffer, uint64_t value, size_t size);
void buffer_put_sized(struct buffer *buffer, struct span bytes);
__attribute__((format(printf, 2, 3))) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* The contents as a C string, until the next write. The terminator is not counted in `len`. */
const char *buffer_text(struct buffer *buffer);
/* Removes the first `len` bytes. */
void buffer_consume(struct buffer *buffer, size_t len);
