#include "server/query/stacks.h"

/* A node's place in the dictionary, its sum, and its node in the call tree. */
#define BYTES_PER_NODE 112

void stacks_init(struct stacks *stacks, const struct query *query, struct frames *frames)
{
    *stacks = (struct stacks){.dictionary = dictionary_new(), .frames = frames, .query = query};

    /* Where names take the room and not nodes, each is copied once more, into its frame. */
    dictionary_set_limit(stacks->dictionary, query->memory_bytes / 3);
    dictionary_set_node_limit(stacks->dictionary, query->memory_bytes / BYTES_PER_NODE);
}

void stacks_fini(struct stacks *stacks)
{
    dictionary_free(stacks->dictionary);
    location_frames_fini(&stacks->map);
    array_fini(&stacks->path);
    array_fini(&stacks->scratch.depth_of_frame);
    array_fini(&stacks->memos);
}

bool stacks_outgrew_memory(const struct stacks *stacks)
{
    return dictionary_is_full(stacks->dictionary) || stacks->frames->is_full;
}

bool stacks_resolve(struct stacks *stacks, uint32_t node, bool *is_kept, struct error *err)
{
    const struct node *nodes = dictionary_nodes(stacks->dictionary);
    struct frame_path *path = &stacks->path;

    if (!deadline_check(stacks->query->deadline, err) ||
        !frames_add_locations(stacks->frames, stacks->dictionary, &stacks->map, stacks->query->deadline, err))
        return false;

    for (path->count = 0; node != 0; node = nodes[node].parent)
        *array_push(path) = stacks->map.frame_of_location.items[nodes[node].location];

    for (size_t i = 0; i < path->count / 2; i++) {
        uint32_t inner = path->items[i];

        path->items[i] = path->items[path->count - 1 - i];
        path->items[path->count - 1 - i] = inner;
    }
    *is_kept = transforms_apply(stacks->query->transforms, stacks->frames, path, &stacks->scratch);
    return true;
}
