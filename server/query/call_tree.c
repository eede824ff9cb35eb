#include "server/query/call_tree.h"

void call_tree_init(struct call_tree *tree, const struct frames *frames)
{
    *tree = (struct call_tree){.frames = frames};
    array_extend(&tree->nodes, 1);
}

void call_tree_fini(struct call_tree *tree)
{
    array_fini(&tree->nodes);
    hash_index_fini(&tree->index);
}

uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t frame)
{
    uint32_t first = tree->nodes.items[parent].first_child;
    uint32_t node;

    /* Most nodes have one child at most, so a first child stays out of the index. */
    if (first != 0 && tree->nodes.items[first].frame == frame)
        return first;

    struct hash_probe probe = hash_index_probe(&tree->index, hash_mix(parent, frame));
    while (first != 0 && hash_index_next(&tree->index, &probe, &node)) {
        if (tree->nodes.items[node].parent == parent && tree->nodes.items[node].frame == frame)
            return node;
    }

    node = (uint32_t)tree->nodes.count;
    *array_push(&tree->nodes) = (struct call_node){.parent = parent, .frame = frame};
    if (first == 0) {
        tree->nodes.items[parent].first_child = node;
    } else {
        tree->nodes.items[node].next_sibling = tree->nodes.items[first].next_sibling;
        tree->nodes.items[first].next_sibling = node;
        hash_index_add(&tree->index, probe.hash, node);
    }
    return node;
}

void call_tree_finish(struct call_tree *tree)
{
    struct call_node *nodes = tree->nodes.items;

    hash_index_fini(&tree->index);
    for (size_t id = tree->nodes.count; id-- > 0;) {
        amount_add(&nodes[id].total, nodes[id].self);
        if (id > 0)
            amount_add(&nodes[nodes[id].parent].total, nodes[id].total);
    }
}

bool call_tree_walk(const struct call_tree *tree, struct call_walk *walk)
{
    const struct call_node *node = &tree->nodes.items[walk->node];

    if (!walk->is_leaving && node->first_child)
        walk->node = node->first_child;
    else if (!walk->is_leaving)
        walk->is_leaving = true;
    else if (node->next_sibling)
        *walk = (struct call_walk){.node = node->next_sibling};
    else
        walk->node = node->parent;
    return walk->node != 0;
}

struct candidate {
    weight_t weight;
    uint64_t frame_id; /* Breaks ties, so that equal data is cut equally however it was stored. */
    uint32_t node;
    uint32_t parent_pick;
};

struct heap {
    struct candidate *items;
    size_t count;
    size_t capacity;
};

static bool goes_before(const struct candidate *a, const struct candidate *b)
{
    if (a->weight != b->weight)
        return a->weight > b->weight;
    return a->parent_pick != b->parent_pick ? a->parent_pick > b->parent_pick : a->frame_id < b->frame_id;
}

static void heap_push(struct heap *heap, struct candidate candidate)
{
    size_t at = heap->count;

    (void)array_push(heap);
    for (; at > 0 && goes_before(&candidate, &heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = candidate;
}

static struct candidate heap_pop(struct heap *heap)
{
    struct candidate top = heap->items[0];
    struct candidate last = heap->items[--heap->count];
    size_t at = 0;

    for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        if (child + 1 < heap->count && goes_before(&heap->items[child + 1], &heap->items[child]))
            child++;
        if (!goes_before(&heap->items[child], &last))
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = last;
    return top;
}

struct pick {
    uint32_t node;
    uint32_t parent_pick;
    uint32_t size;          /* Of the picked subtree. */
    uint32_t position;      /* In preorder. */
    uint32_t next_position; /* For its next child. */
};

void call_tree_cut(const struct call_tree *tree, uint32_t top, size_t max_nodes, struct shown_nodes *shown)
{
    const struct call_node *nodes = tree->nodes.items;
    ARRAY(struct pick) picks = {0};
    struct heap heap = {0};

    /* Best first: a parent is thus picked before its children, and siblings in the order in which they are shown. */
    heap_push(&heap, (struct candidate){.node = top});
    do {
        struct candidate best = heap_pop(&heap);

        for (uint32_t child = nodes[best.node].first_child; child; child = nodes[child].next_sibling) {
            if (nodes[child].total.weight > 0)
                heap_push(&heap, (struct candidate){nodes[child].total.weight, call_tree_frame(tree, child)->id, child,
                                                    (uint32_t)picks.count});
        }
        *array_push(&picks) = (struct pick){.node = best.node, .parent_pick = best.parent_pick, .size = 1};
    } while (heap.count > 0 && picks.count < max_nodes);

    for (size_t i = picks.count - 1; i > 0; i--)
        picks.items[picks.items[i].parent_pick].size += picks.items[i].size;

    array_extend(shown, picks.count);
    for (size_t i = 0; i < picks.count; i++) {
        struct pick *pick = &picks.items[i];
        struct pick *parent = &picks.items[pick->parent_pick];

        pick->position = parent->next_position;
        parent->next_position += pick->size;
        pick->next_position = pick->position + 1;
        shown->items[pick->position] = (struct shown_node){pick->node, i ? (int32_t)parent->position : -1};
    }

    array_fini(&picks);
    array_fini(&heap);
}
