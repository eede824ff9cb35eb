#include "server/query/neighbours.h"

/* Counts a node's total unless the walk is inside another that counted for the same cost. */
static void count_once(struct function_cost *cost, uint32_t *times_on_path, const struct call_node *node,
                       bool is_leaving)
{
    if (is_leaving)
        --*times_on_path;
    else if ((*times_on_path)++ == 0)
        amount_add(&cost->total, node->total);
}

void neighbours_find(struct neighbours *neighbours, const struct call_tree *tree, const struct function_key *key)
{
    size_t count = tree->frames->all.count;
    uint32_t *as_caller = memory_new(count, sizeof *as_caller);
    uint32_t *as_callee = memory_new(count, sizeof *as_callee);
    uint32_t as_itself = 0;

    *neighbours = (struct neighbours){.callers = functions_new(tree->frames), .callees = functions_new(tree->frames)};

    for (struct call_walk walk = {0}; call_tree_walk(tree, &walk);) {
        const struct call_node *node = &tree->nodes.items[walk.node];
        uint32_t caller = tree->nodes.items[node->parent].frame;

        if (node->parent && function_key_matches(key, call_tree_frame(tree, node->parent)))
            count_once(&neighbours->callees[node->frame], &as_callee[node->frame], node, walk.is_leaving);
        if (!function_key_matches(key, call_tree_frame(tree, walk.node)))
            continue;

        if (node->parent)
            count_once(&neighbours->callers[caller], &as_caller[caller], node, walk.is_leaving);
        count_once(&neighbours->function, &as_itself, node, walk.is_leaving);
        if (!walk.is_leaving)
            amount_add(&neighbours->function.self, node->self);
        if (!neighbours->function.frame)
            neighbours->function.frame = call_tree_frame(tree, walk.node);
    }

    neighbours->caller_count = functions_rank(neighbours->callers, count, BY_TOTAL);
    neighbours->callee_count = functions_rank(neighbours->callees, count, BY_TOTAL);
    free(as_caller);
    free(as_callee);
}

void neighbours_fini(struct neighbours *neighbours)
{
    free(neighbours->callers);
    free(neighbours->callees);
}
