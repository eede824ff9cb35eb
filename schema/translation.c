#include "schema/dictionary.h"

#include <assert.h>

void translation_fini(struct translation *translation)
{
    array_fini(&translation->strings);
    array_fini(&translation->modules);
    array_fini(&translation->locations);
    array_fini(&translation->nodes);
}

static void make_room(struct translation *translation, struct definition_counts counts)
{
    array_extend(&translation->strings, (size_t)counts.strings + 1);
    array_extend(&translation->modules, (size_t)counts.modules + 1);
    array_extend(&translation->locations, (size_t)counts.locations + 1);
    array_extend(&translation->nodes, (size_t)counts.nodes + 1);
}

static uint32_t add_module(const struct translation *translation, struct dictionary *into, struct module module)
{
    module.path = translation->strings.items[module.path];
    module.build_id = translation->strings.items[module.build_id];
    module.architecture = translation->strings.items[module.architecture];
    return dictionary_add_module(into, module);
}

static uint32_t add_location(const struct translation *translation, struct dictionary *into, struct location location)
{
    location.module = translation->modules.items[location.module];
    location.function = translation->strings.items[location.function];
    location.file = translation->strings.items[location.file];
    return dictionary_add_location(into, location);
}

static uint32_t add_node(const struct translation *translation, struct dictionary *into, struct node node)
{
    return dictionary_add_node(into, translation->nodes.items[node.parent],
                               translation->locations.items[node.location]);
}

void translation_add(struct translation *translation, struct dictionary *into, const struct definitions *definitions)
{
    struct definition_counts known = definitions->known;

    make_room(translation, definitions_end(definitions));
    for (uint32_t i = 0; i < definitions->added.strings; i++)
        translation->strings.items[known.strings + 1 + i] = dictionary_add_string(into, definitions->strings[i]);
    for (uint32_t i = 0; i < definitions->added.modules; i++)
        translation->modules.items[known.modules + 1 + i] = add_module(translation, into, definitions->modules[i]);
    for (uint32_t i = 0; i < definitions->added.locations; i++)
        translation->locations.items[known.locations + 1 + i] =
            add_location(translation, into, definitions->locations[i]);
    for (uint32_t i = 0; i < definitions->added.nodes; i++)
        translation->nodes.items[known.nodes + 1 + i] = add_node(translation, into, definitions->nodes[i]);
}

static void need_string(struct translation *translation, struct dictionary *into, const struct dictionary *from,
                        uint32_t id)
{
    if (id != 0 && translation->strings.items[id] == 0)
        translation->strings.items[id] = dictionary_add_string(into, dictionary_strings(from)[id]);
}

static void need_module(struct translation *translation, struct dictionary *into, const struct dictionary *from,
                        uint32_t id)
{
    if (id == 0 || translation->modules.items[id] != 0)
        return;

    struct module module = dictionary_modules(from)[id];
    need_string(translation, into, from, module.path);
    need_string(translation, into, from, module.build_id);
    need_string(translation, into, from, module.architecture);
    translation->modules.items[id] = add_module(translation, into, module);
}

static void need_location(struct translation *translation, struct dictionary *into, const struct dictionary *from,
                          uint32_t id)
{
    if (translation->locations.items[id] != 0)
        return;

    struct location location = dictionary_locations(from)[id];
    need_module(translation, into, from, location.module);
    need_string(translation, into, from, location.function);
    need_string(translation, into, from, location.file);
    translation->locations.items[id] = add_location(translation, into, location);
}

uint32_t translation_add_stack(struct translation *translation, struct dictionary *into, const struct dictionary *from,
                               uint32_t node)
{
    const struct node *nodes = dictionary_nodes(from);

    assert(into != from);
    if (node >= translation->nodes.count)
        make_room(translation, dictionary_counts(from));

    /*
     * Climb to the first node that is translated, then come back down. A stack may be of any depth, so the way back
     * is threaded through the entries that are about to be filled.
     */
    uint32_t *translated = translation->nodes.items;
    uint32_t below = 0;

    for (uint32_t id = node; id != 0 && translated[id] == 0; id = nodes[id].parent) {
        translated[id] = below;
        below = id;
    }
    while (below != 0) {
        uint32_t id = below;

        below = translated[id];
        need_location(translation, into, from, nodes[id].location);
        translated[id] = add_node(translation, into, nodes[id]);
    }
    return translated[node];
}
