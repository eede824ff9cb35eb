#include "server/store/renumbering.h"

#include <endian.h>

#define BLOCK_NODES 64
#define GROUP 64
#define PAGE_NUMBERS 1024

static uint8_t *narrow_address(const struct narrow_numbers *numbers, uint32_t index)
{
    return numbers->pages.items[index / PAGE_NUMBERS] + (size_t)(index % PAGE_NUMBERS) * numbers->width;
}

/* Numbers are kept plus one, so that DICTIONARY_NO_ROOM is 0 and widens nothing. */
static uint32_t narrow_get(const struct narrow_numbers *numbers, uint32_t index)
{
    uint32_t word;

    memcpy(&word, narrow_address(numbers, index), sizeof word);
    return (le32toh(word) & numbers->mask) - 1;
}

static void narrow_fini(struct narrow_numbers *numbers)
{
    for (size_t i = 0; i < numbers->pages.count; i++)
        free(numbers->pages.items[i]);
    array_fini(&numbers->pages);
}

static size_t narrow_bytes(const struct narrow_numbers *numbers)
{
    return (size_t)numbers->capacity * numbers->width + array_bytes(&numbers->pages);
}

/* The first page starts small, since most scopes of a busy host are. */
static void narrow_grow(struct narrow_numbers *numbers)
{
    size_t page = numbers->capacity / PAGE_NUMBERS;

    numbers->capacity += MIN(MAX(numbers->capacity, 16), PAGE_NUMBERS);
    array_extend(&numbers->pages, page + 1);

    /* A whole word is read and written, whatever the width. */
    size_t bytes = (size_t)MIN(numbers->capacity, PAGE_NUMBERS) * numbers->width + sizeof(uint32_t);
    numbers->pages.items[page] = memory_resize(numbers->pages.items[page], bytes, 1);
}

static void narrow_push(struct narrow_numbers *numbers, uint32_t number);

static void narrow_widen(struct narrow_numbers *numbers)
{
    struct narrow_numbers wider = {.width = numbers->width + 1, .mask = numbers->mask << 8 | 0xff};

    for (uint32_t i = 0; i < numbers->count; i++)
        narrow_push(&wider, narrow_get(numbers, i));
    narrow_fini(numbers);
    *numbers = wider;
}

static void narrow_push(struct narrow_numbers *numbers, uint32_t number)
{
    uint32_t word = htole32(number + 1);

    while (numbers->width == 0 || number + 1 > numbers->mask)
        narrow_widen(numbers);
    if (numbers->count == numbers->capacity)
        narrow_grow(numbers);
    memcpy(narrow_address(numbers, numbers->count++), &word, sizeof word);
}

static uint32_t look_up(const struct narrow_numbers *numbers, uint32_t theirs)
{
    return theirs ? narrow_get(numbers, theirs - 1) : 0;
}

void renumbering_fini(struct renumbering *renumbering)
{
    narrow_fini(&renumbering->strings);
    narrow_fini(&renumbering->modules);
    narrow_fini(&renumbering->locations);
    narrow_fini(&renumbering->chain_ends);
    array_fini(&renumbering->blocks);
    *renumbering = (struct renumbering){0};
}

size_t renumbering_bytes(const struct renumbering *renumbering)
{
    return narrow_bytes(&renumbering->strings) + narrow_bytes(&renumbering->modules) +
           narrow_bytes(&renumbering->locations) + narrow_bytes(&renumbering->chain_ends) +
           array_bytes(&renumbering->blocks);
}

uint32_t renumbering_string(const struct renumbering *renumbering, uint32_t string)
{
    return look_up(&renumbering->strings, string);
}

/* Each step waits for memory, so each is taken for the whole group before the next. */
static void resolve_group(const struct renumbering *renumbering, const struct node *tree, uint32_t *nodes, size_t count)
{
    const struct narrow_numbers *ends = &renumbering->chain_ends;
    const struct node_block *blocks = renumbering->blocks.items;
    uint32_t chains[GROUP];
    int climbs[GROUP];

    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&blocks[nodes[i] / BLOCK_NODES]);

    for (size_t i = 0; i < count; i++) {
        const struct node_block *block = &blocks[nodes[i] / BLOCK_NODES];
        unsigned place = nodes[i] % BLOCK_NODES;

        chains[i] = block->first_chain + (uint32_t)__builtin_popcountll(block->ends & (((uint64_t)1 << place) - 1));
        climbs[i] = __builtin_ctzll(block->ends >> place);
        __builtin_prefetch(narrow_address(ends, chains[i]));
    }
    for (size_t i = 0; i < count; i++) {
        nodes[i] = narrow_get(ends, chains[i]);
        if (climbs[i] > 0) {
            __builtin_prefetch(&tree[nodes[i]]);
            __builtin_prefetch(&tree[nodes[i] - (uint32_t)climbs[i]]);
        }
    }
    for (size_t i = 0; i < count; i++) {
        for (int step = 0; step < climbs[i]; step++)
            nodes[i] = tree[nodes[i]].parent;
    }
}

void renumbering_nodes(const struct renumbering *renumbering, const struct dictionary *dictionary, uint32_t *nodes,
                       size_t count)
{
    for (size_t i = 0; i < count; i += GROUP)
        resolve_group(renumbering, dictionary_nodes(dictionary), nodes + i, MIN(count - i, GROUP));
}

static void add_strings(struct renumbering *renumbering, struct dictionary *into, const struct span *strings,
                        size_t count)
{
    dictionary_prefetch_strings(into, strings, count);
    for (size_t i = 0; i < count; i++)
        narrow_push(&renumbering->strings, dictionary_add_string(into, strings[i]));
}

static void add_module(struct renumbering *renumbering, struct dictionary *into, struct module module)
{
    module.path = look_up(&renumbering->strings, module.path);
    module.build_id = look_up(&renumbering->strings, module.build_id);
    module.architecture = look_up(&renumbering->strings, module.architecture);
    narrow_push(&renumbering->modules, dictionary_add_module(into, module));
}

static void add_locations(struct renumbering *renumbering, struct dictionary *into, const struct location *theirs,
                          size_t count)
{
    struct location ours[GROUP] = {0};

    for (size_t i = 0; i < count; i++) {
        ours[i] = theirs[i];
        ours[i].module = look_up(&renumbering->modules, theirs[i].module);
        ours[i].function = look_up(&renumbering->strings, theirs[i].function);
        ours[i].file = look_up(&renumbering->strings, theirs[i].file);
    }
    dictionary_prefetch_locations(into, ours, count);
    for (size_t i = 0; i < count; i++)
        narrow_push(&renumbering->locations, dictionary_add_location(into, ours[i]));
}

/* `follows_last` says that, in the dictionary, it is a child of the node that was pushed before it. */
static void push_node(struct renumbering *renumbering, uint32_t ours, bool follows_last)
{
    uint64_t bit = (uint64_t)1 << renumbering->node_count++ % BLOCK_NODES;

    if (bit == 1)
        *array_push(&renumbering->blocks) = (struct node_block){.first_chain = renumbering->chain_ends.count};

    struct node_block *block = &renumbering->blocks.items[renumbering->blocks.count - 1];
    if (follows_last && bit != 1) {
        block->ends ^= bit >> 1;
        renumbering->chain_ends.count--;
    }
    block->ends |= bit;
    narrow_push(&renumbering->chain_ends, ours);
}

static void add_nodes(struct renumbering *renumbering, struct dictionary *into, const struct node *theirs, size_t count)
{
    uint32_t first = renumbering->node_count;
    uint32_t locations[GROUP];
    uint32_t added[GROUP];
    uint32_t last = first - 1;

    /* The nodes whose parents are known already: each starts a chain, and has to be looked up. */
    uint32_t head_parents[GROUP];
    struct node heads[GROUP];
    size_t head_count = 0;

    for (size_t i = 0; i < count; i++)
        locations[i] = look_up(&renumbering->locations, theirs[i].location);
    for (size_t i = 0; i < count; i++) {
        head_parents[head_count] = theirs[i].parent;
        heads[head_count].location = locations[i];
        head_count += theirs[i].parent < first;
    }
    renumbering_nodes(renumbering, into, &last, 1);
    renumbering_nodes(renumbering, into, head_parents, head_count);
    for (size_t i = 0; i < head_count; i++)
        heads[i].parent = head_parents[i];
    dictionary_prefetch_nodes(into, heads, head_count);

    for (size_t i = 0, head = 0; i < count; i++) {
        uint32_t parent = theirs[i].parent < first ? head_parents[head++] : added[theirs[i].parent - first];
        uint32_t node = dictionary_add_node(into, parent, locations[i]);

        /* A full dictionary may give the parent itself. */
        push_node(renumbering, node, parent == last && node != parent);
        last = added[i] = node;
    }
}

void renumbering_add(struct renumbering *renumbering, struct dictionary *into, const struct definitions *definitions)
{
    struct definition_counts added = definitions->added;

    if (renumbering->node_count == 0)
        push_node(renumbering, 0, false);

    for (uint32_t i = 0; i < added.strings; i += GROUP)
        add_strings(renumbering, into, definitions->strings + i, MIN(added.strings - i, GROUP));
    for (uint32_t i = 0; i < added.modules; i++)
        add_module(renumbering, into, definitions->modules[i]);
    for (uint32_t i = 0; i < added.locations; i += GROUP)
        add_locations(renumbering, into, definitions->locations + i, MIN(added.locations - i, GROUP));
    for (uint32_t i = 0; i < added.nodes; i += GROUP)
        add_nodes(renumbering, into, definitions->nodes + i, MIN(added.nodes - i, GROUP));
}
