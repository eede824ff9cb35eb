#include "server/query/profile.h"

#include "server/query/stacks.h"

#define LOOK_AHEAD 16

struct node_sums {
    struct amount *items;
    size_t count;
    size_t capacity;
};

static bool add_row(void *context, const struct store_row *row, struct error *err)
{
    struct node_sums *sums = context;

    (void)err;
    for (size_t i = 0; i < row->stack_count; i++) {
        struct stack_count entry = row->stacks[i];

        /* Stacks end all over a large tree, so nearly each sum is a cache miss. */
        if (i + LOOK_AHEAD < row->stack_count && row->stacks[i + LOOK_AHEAD].stack < sums->count)
            __builtin_prefetch(&sums->items[row->stacks[i + LOOK_AHEAD].stack], 1);
        if (entry.stack >= sums->count)
            array_extend(sums, (size_t)entry.stack + 1024);
        amount_add(&sums->items[entry.stack], amount_of(entry.count, row->period));
    }
    return true;
}

static const struct frame *frame_of(const struct stacks *stacks, const struct node *node)
{
    return &stacks->frames->all.items[stacks->map.frame_of_location.items[node->location]];
}

/* One step for each node, since its parent has been placed before it. */
static void build_plain_tree(struct call_tree *tree, const struct stacks *stacks, const struct node_sums *sums)
{
    const struct node *nodes = dictionary_nodes(stacks->dictionary);
    uint32_t *placed = memory_new(sums->count, sizeof *placed);

    array_reserve(&tree->nodes, sums->count);
    for (size_t id = 0; id < sums->count; id++) {
        if (id > 0)
            placed[id] = call_tree_child(tree, placed[nodes[id].parent], frame_of(stacks, &nodes[id])->merged);
        amount_add(&tree->nodes.items[placed[id]].self, sums->items[id]);
    }
    free(placed);
}

/* Clears the sums of the stacks that are taken away. */
static bool build_transformed_tree(struct call_tree *tree, struct stacks *stacks, struct node_sums *sums,
                                   struct error *err)
{
    for (uint32_t id = 0; id < sums->count; id++) {
        bool is_kept = false;

        if (sums->items[id].count > 0 && !stacks_resolve(stacks, id, &is_kept, err))
            return false;

        if (is_kept) {
            uint32_t node = call_tree_add_path(tree, &stacks->path);

            amount_add(&tree->nodes.items[node].self, sums->items[id]);
        } else {
            sums->items[id] = (struct amount){0};
        }
    }
    return true;
}

/* By the stacks as they were recorded, since a transform may take their markers off. */
static struct quality judge(const struct stacks *stacks, const struct node_sums *sums)
{
    const struct node *nodes = dictionary_nodes(stacks->dictionary);
    uint8_t *root_kinds = memory_new(sums->count, sizeof *root_kinds);
    struct quality quality = {0};

    for (size_t id = 1; id < sums->count; id++) {
        const struct frame *leaf = frame_of(stacks, &nodes[id]);
        weight_t weight = sums->items[id].weight;

        root_kinds[id] = nodes[id].parent ? root_kinds[nodes[id].parent] : (uint8_t)leaf->kind;
        if (weight == 0)
            continue;
        quality.lost += root_kinds[id] == LOCATION_LOST ? weight : 0;
        quality.truncated += root_kinds[id] == LOCATION_TRUNCATED ? weight : 0;
        quality.over_budget += leaf->kind == LOCATION_OVER_BUDGET ? weight : 0;
        quality.unnamed += leaf->is_unnamed ? weight : 0;
    }
    free(root_kinds);
    return quality;
}

static bool build(struct profile *profile, const struct query *query, struct stacks *stacks, struct node_sums *sums,
                  struct error *err)
{
    size_t node_count = (size_t)dictionary_counts(stacks->dictionary).nodes + 1;

    array_extend(sums, node_count);
    sums->count = node_count;
    if (!frames_add_locations(stacks->frames, stacks->dictionary, &stacks->map, query->deadline, err))
        return false;

    if (query->transforms->count == 0)
        build_plain_tree(&profile->tree, stacks, sums);
    else if (!build_transformed_tree(&profile->tree, stacks, sums, err))
        return false;
    call_tree_finish(&profile->tree);

    profile->quality = judge(stacks, sums);
    profile->summary.total = profile->tree.nodes.items[0].total;
    profile->summary.outgrew_memory = stacks_outgrew_memory(stacks);
    return deadline_check(query->deadline, err);
}

bool profile_read(struct profile *profile, const struct query *query, struct frames *frames, struct error *err)
{
    struct store_query read = query_to_store(query);
    struct node_sums sums = {0};
    struct stacks stacks;

    *profile = (struct profile){0};
    call_tree_init(&profile->tree, frames);
    stacks_init(&stacks, query, frames);
    read.stacks = stacks.dictionary;

    bool ok =
        query_read(query, read, add_row, &sums, &profile->summary, err) && build(profile, query, &stacks, &sums, err);
    array_fini(&sums);
    stacks_fini(&stacks);
    return ok;
}

void profile_fini(struct profile *profile)
{
    summary_fini(&profile->summary);
    call_tree_fini(&profile->tree);
}
