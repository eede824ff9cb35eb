/* All that a query matches, as one call tree. */
#pragma once

#include "server/query/query.h"

/* The parts of the total that are not the whole truth. A stack may count in several. */
struct quality {
    weight_t lost;
    weight_t truncated;
    weight_t unnamed; /* Stacks whose innermost function has no name. */
    weight_t over_budget;
};

struct profile {
    struct summary summary;
    struct quality quality;
    struct call_tree tree;
};

/* Adds to `frames`, which the tree borrows. Call profile_fini() whether it failed or not. */
bool profile_read(struct profile *profile, const struct query *query, struct frames *frames, struct error *err);
void profile_fini(struct profile *profile);
