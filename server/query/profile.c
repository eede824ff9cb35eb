#include "server/query/profile.h"

/* A node takes about 25 bytes in the dictionary, and five times that in the sums and the trees that are made of it. */
#define DICTIONARY_SHARE 6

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

        if (entry.stack >= sums->count)
            array_extend(sums, (size_t)entry.stack + 1024);
        amount_add(&sums->items[entry.stack], amount_of(entry.count, row->period));
    }
    return true;
}

static void merge_into_frames(struct profile *profile, const struct dictionary *stacks, struct node_sums *sums)
{
    const struct node *nodes = dictionary_nodes(stacks);
    size_t count = (size_t)dictionary_counts(stacks).nodes + 1;
    uint32_t *frame_of_location = frames_add_locations(&profile->frames, stacks);
    uint32_t *merged = memory_new(count, sizeof *merged);
    struct call_tree *tree = &profile->tree;

    array_extend(sums, count);
    array_reserve(&tree->nodes, count);
    for (size_t id = 0; id < count; id++) {
        if (id > 0)
            merged[id] = call_tree_child(tree, merged[nodes[id].parent], frame_of_location[nodes[id].location]);
        amount_add(&tree->nodes.items[merged[id]].self, sums->items[id]);
    }
    call_tree_finish(tree);

    free(merged);
    free(frame_of_location);
}

static struct quality judge(const struct call_tree *tree)
{
    struct quality quality = {0};

    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        const struct call_node *node = &tree->nodes.items[id];
        const struct frame *frame = call_tree_frame(tree, id);

        if (frame->kind == LOCATION_LOST && node->parent == 0)
            quality.lost += node->total.weight;
        else if (frame->kind == LOCATION_TRUNCATED && node->parent == 0)
            quality.truncated += node->total.weight;
        else if (frame->kind == LOCATION_OVER_BUDGET)
            quality.over_budget += node->self.weight;
        else if (frame->is_unnamed)
            quality.unnamed += node->self.weight;
    }
    return quality;
}

bool profile_read(struct profile *profile, const struct query *query, struct error *err)
{
    struct store_query read = query_to_store(query);
    size_t limit_bytes = query->memory_bytes / DICTIONARY_SHARE;
    struct node_sums sums = {0};

    *profile = (struct profile){0};
    frames_init(&profile->frames);
    call_tree_init(&profile->tree, &profile->frames);
    read.stacks = dictionary_new();
    dictionary_set_limit(read.stacks, limit_bytes);

    bool ok = query_read(query, read, add_row, &sums, &profile->summary, err);
    if (ok) {
        merge_into_frames(profile, read.stacks, &sums);
        profile->quality = judge(&profile->tree);
        profile->outgrew_memory = profile->quality.over_budget > 0 && dictionary_bytes(read.stacks) >= limit_bytes;
    }

    array_fini(&sums);
    dictionary_free(read.stacks);
    return ok && deadline_check(query->deadline, err);
}

void profile_fini(struct profile *profile)
{
    summary_fini(&profile->summary);
    call_tree_fini(&profile->tree);
    frames_fini(&profile->frames);
}
