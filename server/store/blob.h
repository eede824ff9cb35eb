/*
 * A blob: how often each stack was seen. Stacks are in rising order, each as `varint(gap << 1 | count != 1)` and then
 * its count unless that is 1. Blobs add up, which is all that a rollup does.
 */
#pragma once

#include "common/buffer.h"
#include "common/cursor.h"
#include "common/memory.h"

/* More than any dictionary's budget admits. It keeps a damaged id from sizing an array. */
#define STACK_MAX_ID ((uint32_t)1 << 26)

struct blob_reader {
    struct cursor in;
    uint64_t unread; /* Of the row's count. */
    uint32_t stack;
    uint64_t count;
};

static inline struct blob_reader blob_read(struct span blob, uint64_t count)
{
    return (struct blob_reader){.in = cursor_of(blob), .unread = count};
}

static inline bool blob_next(struct blob_reader *reader)
{
    if (reader->in.left == 0)
        return false;

    uint64_t head = cursor_varint(&reader->in);
    uint64_t stack = reader->stack + (head >> 1);

    reader->count = head & 1 ? cursor_varint(&reader->in) : 1;
    if (stack > STACK_MAX_ID || reader->count > reader->unread)
        cursor_fail(&reader->in);
    reader->stack = (uint32_t)stack;
    reader->unread -= reader->count;
    return !reader->in.failed;
}

/* After the last stack. SQLite has no checksums, so the counts having to add up is what catches damage here. */
static inline bool blob_was_sound(const struct blob_reader *reader)
{
    return !reader->in.failed && reader->unread == 0;
}

/* A blob being summed. All zero is empty. */
struct tally {
    ARRAY(uint64_t) counts;
    ARRAY(uint64_t) present; /* A bit for each stack, so that they come out in order without a sort. */
    uint32_t last_stack;
    uint64_t total;
};

void tally_fini(struct tally *tally);
void tally_widen(struct tally *tally, uint32_t stack);

/* A row's count is a signed 64-bit column. What does not fit goes into another row. */
static inline bool tally_has_room(const struct tally *tally, uint64_t count)
{
    return count <= INT64_MAX - tally->total;
}

static inline void tally_add(struct tally *tally, uint32_t stack, uint64_t count)
{
    if (stack >= tally->counts.count)
        tally_widen(tally, stack);
    tally->counts.items[stack] += count;
    tally->present.items[stack / 64] |= (uint64_t)(count != 0) << (stack % 64);
    tally->last_stack = MAX(tally->last_stack, stack);
    tally->total += count;
}

/* False if the blob is damaged. */
bool tally_add_blob(struct tally *tally, struct span blob, uint64_t count);
/* Appends the blob to `out`, gives its count, and leaves the tally empty. */
uint64_t tally_take(struct tally *tally, struct buffer *out);
