/*
 * Where a row of stacks lies. Time comes before the family, so that writing appends, and all that a query needs of
 * one window lies together.
 *
 *     63 62  60 59       40 39      24 23        0
 *     0 | tier |   slot    |  family  |  ordinal  |
 */
#pragma once

#include "server/model/timestamp.h"

#define FAMILY_MAX_ID 0xffff
#define ORDINAL_MAX 0xffffff

/* The lengths of time over which stacks are summed. */
enum level {
    LEVEL_SLOT,
    LEVEL_5_MINUTES,
    LEVEL_HOUR,
    LEVEL_DAY,
};

static inline uint32_t level_slots(enum level level)
{
    static const uint32_t slots[] = {1, 300 / SLOT_SECONDS, 3600 / SLOT_SECONDS, SLOTS_PER_DAY};

    return slots[level];
}

/* One family's data in one stretch of time. */
struct window {
    enum level level;
    uint32_t slot; /* The first, counted from the segment's start. */
    uint32_t family;
};

static inline struct window window_around(enum level level, uint32_t slot, uint32_t family)
{
    return (struct window){.level = level, .slot = slot - slot % level_slots(level), .family = family};
}

/* Slots are kept by series only, and days by service only. Slots get the highest tier, since they are written most. */
static inline int64_t key_first(struct window window, bool by_series)
{
    int64_t tier = window.level == LEVEL_SLOT ? 7 : (by_series ? 7 : 3) - (int)window.level;

    return tier << 60 | (int64_t)window.slot << 40 | (int64_t)window.family << 24;
}

static inline int64_t key_last(struct window window, bool by_series)
{
    return key_first(window, by_series) | ORDINAL_MAX;
}

static inline struct window window_of_key(int64_t key)
{
    return (struct window){
        .level = (enum level)(3 - (key >> 60 & 3)),
        .slot = key >> 40 & 0xfffff,
        .family = key >> 24 & FAMILY_MAX_ID,
    };
}
