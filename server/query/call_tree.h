/* A call tree of frames. Node 0 is the root, and a parent always comes before its children. */
#pragma once

#include "server/model/weight.h"
#include "server/symbols/frames.h"

struct call_node {
    uint32_t parent;
    uint32_t frame; /* Means nothing in the root. */
    struct amount self;
    struct amount total; /* Set by call_tree_finish(). */

    /* The root is nobody's child or sibling, so 0 is none. */
    uint32_t first_child;
    uint32_t next_sibling;
};

struct call_tree {
    const struct frames *frames; /* Borrowed. */
    ARRAY(struct call_node) nodes;
    struct hash_index index;
};

void call_tree_init(struct call_tree *tree, const struct frames *frames);
void call_tree_fini(struct call_tree *tree);

/* Finds or adds a child. Not after call_tree_finish(). */
uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t frame);
void call_tree_finish(struct call_tree *tree);

static inline const struct frame *call_tree_frame(const struct call_tree *tree, uint32_t node)
{
    return &tree->frames->all.items[tree->nodes.items[node].frame];
}

/* A depth-first walk over all but the root. It needs no stack, so a tree may be of any depth. Start it zeroed. */
struct call_walk {
    uint32_t node;
    bool is_leaving; /* Each node is seen twice: before its children and after them. */
};

bool call_tree_walk(const struct call_tree *tree, struct call_walk *walk);

struct shown_node {
    uint32_t node;
    int32_t parent; /* A position in the same list, or -1. */
};

struct shown_nodes {
    struct shown_node *items;
    size_t count;
    size_t capacity;
};

/* The heaviest nodes at and below `top`, at most `max_nodes`, in preorder with the heavier sibling first. */
void call_tree_cut(const struct call_tree *tree, uint32_t top, size_t max_nodes, struct shown_nodes *shown);
