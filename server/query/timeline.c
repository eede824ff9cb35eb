#include "server/query/timeline.h"

#define WANTED_STEPS 400

int64_t timeline_choose_step_us(const struct query *query)
{
    static const int64_t fine_ms[] = {10, 20, 50, 100, 200, 500, 1000, 2000, 5000};
    static const int64_t coarse_s[] = {10, 20, 30, 60, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200};
    int64_t least_us = (query->until_us - query->from_us + WANTED_STEPS - 1) / WANTED_STEPS;

    for (size_t i = 0; query->exact && i < COUNT_OF(fine_ms); i++) {
        if (fine_ms[i] * US_PER_MS >= least_us)
            return fine_ms[i] * US_PER_MS;
    }
    for (size_t i = 0; i < COUNT_OF(coarse_s); i++) {
        if (coarse_s[i] * US_PER_SECOND >= least_us)
            return coarse_s[i] * US_PER_SECOND;
    }
    return timestamp_ceil(least_us, US_PER_DAY);
}

static bool add_row(void *context, const struct store_row *row, struct error *err)
{
    struct timeline *timeline = context;

    (void)err;
    amount_add(&timeline->steps[(row->time_us - timeline->start_us) / timeline->step_us],
               amount_of(row->count, row->period));
    return true;
}

bool timeline_read(struct timeline *timeline, const struct query *query, int64_t step_us, struct error *err)
{
    struct store_query read = query_to_store(query);
    int64_t start_us = timestamp_floor(query->from_us, step_us);
    int64_t step_count = (query->until_us - start_us + step_us - 1) / step_us;

    *timeline = (struct timeline){.start_us = start_us, .step_us = step_us};
    if (step_count > TIMELINE_MAX_STEPS)
        return error_set(err, ERROR_LIMIT, "that step gives %lld values; the limit is %d", (long long)step_count,
                         TIMELINE_MAX_STEPS);

    timeline->step_count = (size_t)step_count;
    timeline->steps = memory_new(timeline->step_count, sizeof *timeline->steps);
    read.step_us = query->exact ? 0 : step_us;
    return query_read(query, read, add_row, timeline, &timeline->summary, err);
}

void timeline_fini(struct timeline *timeline)
{
    summary_fini(&timeline->summary);
    free(timeline->steps);
}

weight_t timeline_weight(const struct timeline *timeline, size_t step, weight_t sum)
{
    int64_t from_us = timeline->start_us + (int64_t)step * timeline->step_us;
    uint64_t slots = coverage_count(&timeline->summary.notes.gauge_slots, from_us, from_us + timeline->step_us);

    return slots ? sum / slots : sum;
}
