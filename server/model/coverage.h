/* A set of slots, numbered from the Unix epoch: those in which a gauge was read. All zero is empty. */
#pragma once

#include "common/memory.h"
#include "server/model/timestamp.h"

struct coverage_day {
    int64_t day;
    uint8_t slots[SLOTS_PER_DAY / 8];
};

struct coverage {
    ARRAY(struct coverage_day) days;
};

void coverage_fini(struct coverage *coverage);
void coverage_add(struct coverage *coverage, int64_t slot);
/* How many of its slots overlap [from_us, until_us). */
uint64_t coverage_count(const struct coverage *coverage, int64_t from_us, int64_t until_us);

static inline bool bit_is_set(const uint8_t *bits, size_t index)
{
    return bits[index / 8] >> (index % 8) & 1;
}

static inline void bit_set(uint8_t *bits, size_t index)
{
    bits[index / 8] |= (uint8_t)(1 << (index % 8));
}
