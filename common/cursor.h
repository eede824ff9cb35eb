/*
 * The one way in which outside bytes are read. Failure sticks and later reads give zero, so check `failed` once for
 * each record and in every loop condition. Integers are little-endian; varints are unsigned LEB128.
 */
#pragma once

#include "common/span.h"

struct cursor {
    const uint8_t *next;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_of(struct span bytes)
{
    return (struct cursor){.next = bytes.data, .left = bytes.len};
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->failed = true;
    cursor->left = 0;
}

struct span cursor_take(struct cursor *cursor, size_t len);
/* An unsigned integer of 1 to 8 bytes. */
uint64_t cursor_fixed(struct cursor *cursor, size_t size);
uint64_t cursor_long_varint(struct cursor *cursor);

static inline uint64_t cursor_varint(struct cursor *cursor)
{
    if (cursor->left >= 1 && cursor->next[0] < 0x80) {
        cursor->left--;
        return *cursor->next++;
    }

    /* Two bytes or three is a toss-up for the numbers in a large table, so that is not decided by a branch. */
    if (cursor->left >= 3 && (cursor->next[1] & cursor->next[2]) < 0x80) {
        size_t is_long = cursor->next[1] >> 7;
        uint64_t value = (cursor->next[0] & 0x7fU) | (cursor->next[1] & 0x7fU) << 7 | cursor->next[2] * is_long << 14;

        cursor->left -= 2 + is_long;
        cursor->next += 2 + is_long;
        return value;
    }
    return cursor_long_varint(cursor);
}

/* Fails on a value that does not fit. */
static inline uint32_t cursor_varint32(struct cursor *cursor)
{
    uint64_t value = cursor_varint(cursor);

    if (value <= UINT32_MAX)
        return (uint32_t)value;
    cursor_fail(cursor);
    return 0;
}

/* A zigzag varint. */
static inline int64_t cursor_signed(struct cursor *cursor)
{
    uint64_t value = cursor_varint(cursor);

    return (int64_t)((value >> 1) ^ -(value & 1));
}

/* A varint length, then that many bytes. */
struct span cursor_sized(struct cursor *cursor);
/* A varint count of items that take at least `item_bytes` each. Fails if so many cannot follow. */
size_t cursor_count(struct cursor *cursor, size_t item_bytes);
