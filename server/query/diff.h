/* Two profiles, compared function by function. */
#pragma once

#include "server/query/functions.h"
#include "server/query/profile.h"

#define DIFF_ALPHA 0.05

enum normalization {
    NORMALIZE_SHARE, /* Of each side's total: where the time goes. */
    NORMALIZE_RATE,  /* By each side's seconds: what it costs to run. */
    NORMALIZE_WORK,  /* By counts that the user gives, which tells slower from busier. */
};

enum side {
    SIDE_BASE,
    SIDE_TARGET,
    SIDES,
};

struct diff_request {
    const struct query *queries[SIDES];
    enum normalization normalization;
    double work[SIDES];
    int64_t now_us;
};

struct change {
    double by; /* Normalised, target less base. */
    bool is_significant;
};

struct function_change {
    struct function_cost costs[SIDES];
    struct change self;
    struct change total;
};

struct diff {
    struct frames frames;
    struct profile profiles[SIDES];
    double scales[SIDES]; /* Times a reported weight, this is the normalised value. */

    const char *unjudged; /* Why noise could not be judged, or NULL. */
    size_t test_count;
    size_t significant_count;
    ARRAY(struct function_change) functions; /* The significant ones first, and then the largest. */
};

/* Call diff_fini() whether it failed or not. `failed_side` tells whose query did. */
bool diff_read(struct diff *diff, const struct diff_request *request, enum side *failed_side, struct error *err);
void diff_fini(struct diff *diff);

/* Both trees in one, in which a node weighs the sum of its two shares. */
void diff_merge_trees(const struct diff *diff, struct call_tree *merged);
