/*
 * The part of a call tree that is shown: its heaviest nodes, top-down or inverted, with their true totals.
 *
 * It grows from the top, always by the heaviest node that it lacks. An inverted tree, which can be as large as all
 * stacks laid end to end, is thus never built beyond what is shown.
 */
#pragma once

#include "server/model/deadline.h"
#include "server/query/call_tree.h"

/* The leading bits of a frame's id. */
struct path_step {
    uint64_t id;
    uint64_t mask;
};

struct view_request {
    bool inverted;
    size_t max_nodes;                /* From the root down. */
    ARRAY(struct path_step) to_root; /* Only the nodes on this path are shown above its end. */
};

struct view_sums {
    struct amount self;
    struct amount total;
};

struct view_node {
    int32_t parent; /* -1 at the top. */
    uint32_t frame;
    struct view_sums sums;
};

struct tree_view {
    bool inverted;
    ARRAY(struct view_node) nodes; /* In preorder, with the heavier sibling first. */
    size_t root;                   /* Where the path ended, which is also how many of its steps were found. */
};

/* Call tree_view_fini() whether it failed or not. */
bool tree_view_build(struct tree_view *view, const struct call_tree *tree, const struct view_request *request,
                     const struct deadline *deadline, struct error *err);
void tree_view_fini(struct tree_view *view);

/* What each of the view's nodes weighs in another tree over the same frames. `sums` has a zeroed item for each. */
bool tree_view_project(const struct tree_view *view, const struct call_tree *tree, struct view_sums *sums,
                       const struct deadline *deadline, struct error *err);
