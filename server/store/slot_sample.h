/* A sample of one slot, in a segment's own numbers: what the journal and the detail both hold. */
#pragma once

#include "common/memory.h"
#include "schema/batch.h"

struct slot_sample {
    uint32_t offset_us; /* From the slot's start. */
    uint32_t stack;
    uint64_t count;
    uint32_t leaf_offset;
    struct thread thread;
    struct span labels; /* Packed, and borrowed. */
};

struct slot_samples {
    struct slot_sample *items;
    size_t count;
    size_t capacity;
};

static inline bool slot_samples_share_origin(const struct slot_sample *a, const struct slot_sample *b)
{
    return memcmp(&a->thread, &b->thread, sizeof a->thread) == 0 && span_equal(a->labels, b->labels);
}

static inline int period_compare(struct period a, struct period b)
{
    return a.numerator != b.numerator ? COMPARE(a.numerator, b.numerator) : COMPARE(a.denominator, b.denominator);
}

static inline bool period_is_valid(struct period period)
{
    return period.numerator > 0 && period.numerator <= INT64_MAX && period.denominator > 0;
}
