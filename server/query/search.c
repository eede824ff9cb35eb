#include "server/query/search.h"

static void measure(struct search *search, const struct call_tree *tree)
{
    bool *is_counted = memory_new(tree->frames->all.count, sizeof *is_counted);
    size_t matches_on_path = 0;

    for (struct call_walk walk = {0}; call_tree_walk(tree, &walk);) {
        const struct call_node *node = &tree->nodes.items[walk.node];

        if (!search->matches[node->frame])
            continue;
        if (walk.is_leaving) {
            matches_on_path--;
            continue;
        }

        if (matches_on_path++ == 0)
            amount_add(&search->total, node->total);
        search->function_count += !is_counted[node->frame];
        is_counted[node->frame] = true;
    }
    free(is_counted);
}

bool search_run(struct search *search, struct pattern *pattern, const struct call_tree *tree,
                const struct deadline *deadline, struct error *err)
{
    const struct frames *frames = tree->frames;

    *search = (struct search){.matches = memory_new(frames->all.count, sizeof *search->matches)};
    pattern_set_deadline(pattern, deadline);
    for (size_t i = 0; i < frames->all.count; i++) {
        search->matches[i] = pattern_matches(pattern, frames->all.items[i].name);
        if (!pattern_check(pattern, err) || !deadline_check(deadline, err))
            return false;
    }
    measure(search, tree);
    return true;
}

void search_fini(struct search *search)
{
    free(search->matches);
}
