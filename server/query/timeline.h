/* A query's total, step by step. */
#pragma once

#include "server/query/query.h"

#define TIMELINE_MAX_STEPS 20000

struct timeline {
    struct summary summary;
    int64_t start_us; /* A multiple of the step, as rollups are, so the first step may begin before the range. */
    int64_t step_us;
    size_t step_count;
    struct amount *steps;
};

/* A step that gives a few hundred values, and that rollups can answer. */
int64_t timeline_choose_step_us(const struct query *query);

/* Call timeline_fini() whether it failed or not. Steps that are not whole slots need an `exact` query. */
bool timeline_read(struct timeline *timeline, const struct query *query, int64_t step_us, struct error *err);
void timeline_fini(struct timeline *timeline);

/* A sum in one step as it is reported: for a gauge, the average over that step's readings. */
weight_t timeline_weight(const struct timeline *timeline, size_t step, weight_t sum);
