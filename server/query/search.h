/* The functions whose names match, and what they cost together. */
#pragma once

#include "server/model/deadline.h"
#include "server/model/pattern.h"
#include "server/query/call_tree.h"

struct search {
    bool *matches;         /* By frame. */
    struct amount total;   /* Of the stacks with any match, each counted once. */
    size_t function_count; /* Of those that are in the tree. */
};

/* Call search_fini() whether it failed or not. */
bool search_run(struct search *search, struct pattern *pattern, const struct call_tree *tree,
                const struct deadline *deadline, struct error *err);
void search_fini(struct search *search);
