/* A query's total, split by time, by some dimension, or by both. Timelines and breakdowns are the same reading. */
#pragma once

#include "server/query/groups.h"
#include "server/query/stacks.h"

#define SPLIT_MAX_STEPS 50000

enum dimension {
    BY_NOTHING,
    BY_LABEL,
    /* By a stack's innermost frame. */
    BY_MODULE,
    BY_FUNCTION,
    BY_CONTEXT,
    BY_SYSCALL,
};

struct split_request {
    int64_t step_us; /* 0 is one step for the whole range. Unless it is whole slots, the query has to be `exact`. */
    enum dimension dimension;
    const char *label;
    size_t limit;                        /* How many groups will be shown. */
    const struct function_key *function; /* One whose own cost is wanted as well, or NULL. */
};

struct split_line {
    struct amount total;
    weight_t *steps;
};

struct split_group {
    struct span key; /* What selects it: a label's value, or a transform's argument. */
    struct span name;
    struct span detail;
    struct split_line line;
};

struct split {
    struct summary summary;
    int64_t start_us; /* A multiple of the step, as rollups are, so the first step may begin before the range. */
    int64_t step_us;
    size_t step_count;

    struct split_line all;
    struct split_line function_self;
    struct split_line function_total;
    ARRAY(struct split_group) groups; /* Costliest first. Those for which there was no memory are only in `all`. */
    size_t group_count;               /* With those, as far as they are known. */
    bool lacks_groups;

    struct frames frames;
    struct groups keys;
    uint32_t *rank_of_key;
};

/* A step that gives at most about `steps` values, and that rollups can answer. */
int64_t split_choose_step_us(const struct query *query, int64_t steps);

/* Call split_fini() whether it failed or not. Fails with ERROR_LIMIT for too many steps. */
bool split_read(struct split *split, const struct query *query, const struct split_request *request, struct error *err);
void split_fini(struct split *split);

/* NULL if there is no such group. */
const struct split_group *split_find(const struct split *split, struct span key);
/* What `all` has beyond the first `shown` groups. Free its steps. */
struct split_line split_rest(const struct split *split, size_t shown);
/* A sum in one step as it is reported: for a gauge, the average over that step's readings. */
weight_t split_weight(const struct split *split, size_t step, weight_t sum);
