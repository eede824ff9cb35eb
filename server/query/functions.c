#include "server/query/functions.h"

struct function_cost *functions_new(const struct frames *frames)
{
    struct function_cost *costs = memory_new(frames->all.count, sizeof *costs);

    for (size_t i = 0; i < frames->all.count; i++)
        costs[i].frame = &frames->all.items[i];
    return costs;
}

struct function_cost *functions_measure(const struct call_tree *tree)
{
    struct function_cost *costs = functions_new(tree->frames);
    uint32_t *times_on_path = memory_new(tree->frames->all.count, sizeof *times_on_path);

    for (struct call_walk walk = {0}; call_tree_walk(tree, &walk);) {
        const struct call_node *node = &tree->nodes.items[walk.node];

        if (walk.is_leaving) {
            times_on_path[node->frame]--;
            continue;
        }
        amount_add(&costs[node->frame].self, node->self);
        if (times_on_path[node->frame]++ == 0)
            amount_add(&costs[node->frame].total, node->total);
    }

    free(times_on_path);
    return costs;
}

static int compare_costs(const void *a, const void *b, void *order)
{
    const struct function_cost *first = a;
    const struct function_cost *second = b;
    int by_self = COMPARE(second->self.weight, first->self.weight);
    int by_total = COMPARE(second->total.weight, first->total.weight);

    if (by_self && (*(enum function_order *)order == BY_SELF || !by_total))
        return by_self;
    if (by_total)
        return by_total;

    int by_name = span_compare(first->frame->name, second->frame->name);
    return by_name ? by_name : COMPARE(first->frame->id, second->frame->id);
}

size_t functions_rank(struct function_cost *costs, size_t count, enum function_order order)
{
    qsort_r(costs, count, sizeof *costs, compare_costs, &order);
    while (count > 0 && costs[count - 1].total.weight == 0)
        count--;
    return count;
}
