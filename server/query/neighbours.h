/* Who calls a function, and what it calls. */
#pragma once

#include "server/query/functions.h"
#include "server/query/transform.h"

/* In each list, a function's `total` is the weight of the stacks in which it is such a neighbour at least once. */
struct neighbours {
    struct function_cost function; /* Its frame is NULL if it is not in the tree. */
    struct function_cost *callers;
    size_t caller_count;
    struct function_cost *callees;
    size_t callee_count;
};

void neighbours_find(struct neighbours *neighbours, const struct call_tree *tree, const struct function_key *key);
void neighbours_fini(struct neighbours *neighbours);
