#include "server/model/coverage.h"

void coverage_fini(struct coverage *coverage)
{
    array_fini(&coverage->days);
}

void coverage_add(struct coverage *coverage, int64_t slot)
{
    int64_t day = slot / SLOTS_PER_DAY;
    size_t after = coverage->days.count;

    /* Days are read in order, so the last is nearly always the one. */
    while (after > 0 && coverage->days.items[after - 1].day != day)
        after--;
    if (after == 0) {
        *array_push(&coverage->days) = (struct coverage_day){.day = day};
        after = coverage->days.count;
    }
    bit_set(coverage->days.items[after - 1].slots, (size_t)(slot % SLOTS_PER_DAY));
}

uint64_t coverage_count(const struct coverage *coverage, int64_t from_us, int64_t until_us)
{
    uint64_t count = 0;

    for (size_t i = 0; i < coverage->days.count; i++) {
        const struct coverage_day *day = &coverage->days.items[i];
        int64_t first = from_us / SLOT_US - day->day * SLOTS_PER_DAY;
        int64_t end = timestamp_ceil(until_us, SLOT_US) / SLOT_US - day->day * SLOTS_PER_DAY;

        for (int64_t slot = MAX(first, 0); slot < MIN(end, SLOTS_PER_DAY); slot++)
            count += bit_is_set(day->slots, (size_t)slot);
    }
    return count;
}
