#include "common/cursor.h"

struct span cursor_take(struct cursor *cursor, size_t len)
{
    if (len > cursor->left)
        cursor_fail(cursor);
    if (cursor->failed || len == 0)
        return (struct span){0};

    struct span taken = span_of(cursor->next, len);
    cursor->next += len;
    cursor->left -= len;
    return taken;
}

uint64_t cursor_fixed(struct cursor *cursor, size_t size)
{
    struct span bytes = cursor_take(cursor, size);
    uint64_t value = 0;

    for (size_t i = 0; i < bytes.len; i++)
        value |= (uint64_t)bytes.data[i] << (8 * i);
    return value;
}

uint64_t cursor_long_varint(struct cursor *cursor)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64 && cursor->left > 0; shift += 7) {
        uint8_t byte = *cursor->next++;

        cursor->left--;
        if (shift == 63 && byte > 1)
            break;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

struct span cursor_sized(struct cursor *cursor)
{
    return cursor_take(cursor, cursor_varint(cursor));
}

size_t cursor_count(struct cursor *cursor, size_t item_bytes)
{
    uint64_t count = cursor_varint(cursor);

    if (count <= cursor->left / item_bytes)
        return count;
    cursor_fail(cursor);
    return 0;
}
