#include "server/query/stacks.h"

/* A node's place in the dictionary, its sum, and its node in the call tree. */
#define BYTES_PER_NODE 112

void stacks_init(struct stacks *stacks, const struct query *query, struct frames *frames)
{
    *stacks = (struct stacks){.dictionary = dictionary_new(), .frames = frames, .transforms = query->transforms};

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

bool stacks_resolve(struct stacks *stacks, uint32_t node)
{
    const struct node *nodes = dictionary_nodes(stacks->dictionary);
    struct frame_path *path = &stacks->path;

    frames_add_locations(stacks->frames, stacks->dictionary, &stacks->map);
    for (path->count = 0; node != 0; node = nodes[node].parent)
        *array_push(path) = stacks->map.frame_of_location.items[nodes[node].location];

    for (size_t i = 0; i < path->count / 2; i++) {
        uint32_t inner = path->items[i];

        path->items[i] = path->items[path->count - 1 - i];
        path->items[path->count - 1 - i] = inner;
    }
    return transforms_apply(stacks->transforms, stacks->frames, path, &stacks->scratch);
}
