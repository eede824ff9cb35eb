#include "schema/definitions.h"

/* The least that one of each takes when encoded, against which counts are checked before anything is allocated. */
#define STRING_MIN_BYTES 1
#define MODULE_MIN_BYTES 4
#define LOCATION_MIN_BYTES 8
#define NODE_MIN_BYTES 2

struct definition_counts definitions_end(const struct definitions *definitions)
{
    return (struct definition_counts){
        .strings = definitions->known.strings + definitions->added.strings,
        .modules = definitions->known.modules + definitions->added.modules,
        .locations = definitions->known.locations + definitions->added.locations,
        .nodes = definitions->known.nodes + definitions->added.nodes,
    };
}

size_t definition_counts_sum(struct definition_counts counts)
{
    return (size_t)counts.strings + counts.modules + counts.locations + counts.nodes;
}

static void encode_module(const struct module *module, struct buffer *out)
{
    buffer_put_varint(out, module->path);
    buffer_put_varint(out, module->build_id);
    buffer_put_varint(out, module->architecture);
    buffer_put_varint(out, module->flags);
}

static void encode_location(const struct location *location, struct buffer *out)
{
    buffer_put_varint(out, location->kind);
    buffer_put_varint(out, location->flags);
    buffer_put_varint(out, location->module);
    buffer_put_varint(out, location->address);
    buffer_put_varint(out, location->function_offset);
    buffer_put_varint(out, location->function);
    buffer_put_varint(out, location->file);
    buffer_put_varint(out, location->line);
}

void definitions_encode(const struct definitions *definitions, struct buffer *out)
{
    struct definition_counts added = definitions->added;

    buffer_put_varint(out, added.strings);
    buffer_put_varint(out, added.modules);
    buffer_put_varint(out, added.locations);
    buffer_put_varint(out, added.nodes);

    for (uint32_t i = 0; i < added.strings; i++)
        buffer_put_sized(out, definitions->strings[i]);
    for (uint32_t i = 0; i < added.modules; i++)
        encode_module(&definitions->modules[i], out);
    for (uint32_t i = 0; i < added.locations; i++)
        encode_location(&definitions->locations[i], out);

    /* A new stack is a chain, so most parents are the node just before: one byte. */
    for (uint32_t i = 0; i < added.nodes; i++) {
        buffer_put_varint(out, definitions->known.nodes + i - definitions->nodes[i].parent);
        buffer_put_varint(out, definitions->nodes[i].location);
    }
}

static bool undefined(struct error *err, const char *kind, uint32_t id, const char *used_kind, uint32_t used_id)
{
    return error_set(err, ERROR_INVALID, "%s %u: %s %u is not defined", kind, id, used_kind, used_id);
}

static uint32_t highest(uint32_t a, uint32_t b)
{
    return a > b ? a : b;
}

static bool decode_strings(struct cursor *in, const struct definitions *run, struct span *strings, struct error *err)
{
    for (uint32_t i = 0; i < run->added.strings && !in->failed; i++) {
        strings[i] = cursor_sized(in);
        if (strings[i].len > STRING_MAX_BYTES)
            return error_set(err, ERROR_INVALID, "string %u is %zu bytes long; the limit is %d",
                             run->known.strings + i + 1, strings[i].len, STRING_MAX_BYTES);
    }
    return true;
}

static bool decode_modules(struct cursor *in, const struct definitions *run, struct module *modules, struct error *err)
{
    struct definition_counts end = definitions_end(run);

    for (uint32_t i = 0; i < run->added.modules && !in->failed; i++) {
        struct module *module = &modules[i];

        module->path = cursor_varint32(in);
        module->build_id = cursor_varint32(in);
        module->architecture = cursor_varint32(in);
        module->flags = cursor_varint32(in);

        uint32_t string = highest(module->path, highest(module->build_id, module->architecture));
        if (string > end.strings)
            return undefined(err, "module", run->known.modules + i + 1, "string", string);
    }
    return true;
}

static bool decode_locations(struct cursor *in, const struct definitions *run, struct location *locations,
                             struct error *err)
{
    struct definition_counts end = definitions_end(run);

    for (uint32_t i = 0; i < run->added.locations && !in->failed; i++) {
        struct location *location = &locations[i];
        uint32_t id = run->known.locations + i + 1;
        uint32_t kind = cursor_varint32(in);

        /* A newer sender's kinds and flags only refine how a frame is shown, so they are no reason to refuse it. */
        location->kind = kind < LOCATION_KIND_COUNT ? (uint16_t)kind : LOCATION_NATIVE;
        location->flags = (uint16_t)cursor_varint32(in);
        location->module = cursor_varint32(in);
        location->address = cursor_varint(in);
        location->function_offset = cursor_varint32(in);
        location->function = cursor_varint32(in);
        location->file = cursor_varint32(in);
        location->line = cursor_varint32(in);

        if (location->module > end.modules)
            return undefined(err, "location", id, "module", location->module);
        if (highest(location->function, location->file) > end.strings)
            return undefined(err, "location", id, "string", highest(location->function, location->file));
        if (!in->failed && location->function_offset > location->address)
            return error_set(err, ERROR_INVALID, "location %u: its function starts before address 0", id);
    }
    return true;
}

static bool decode_nodes(struct cursor *in, const struct definitions *run, struct node *nodes, struct error *err)
{
    uint32_t last_location = definitions_end(run).locations;

    for (uint32_t i = 0; i < run->added.nodes; i++) {
        uint32_t previous = run->known.nodes + i;
        uint32_t distance = cursor_varint32(in);
        uint32_t location = cursor_varint32(in);

        if (in->failed)
            break;
        if (distance > previous)
            return error_set(err, ERROR_INVALID, "node %u: its parent is not defined", previous + 1);
        if (location == 0 || location > last_location)
            return undefined(err, "node", previous + 1, "location", location);
        nodes[i] = (struct node){.parent = previous - distance, .location = location};
    }
    return true;
}

bool definitions_decode(struct cursor *in, struct definition_counts known, struct arena *arena,
                        struct definitions *definitions, struct error *err)
{
    struct definition_counts added;

    added.strings = (uint32_t)cursor_count(in, STRING_MIN_BYTES);
    added.modules = (uint32_t)cursor_count(in, MODULE_MIN_BYTES);
    added.locations = (uint32_t)cursor_count(in, LOCATION_MIN_BYTES);
    added.nodes = (uint32_t)cursor_count(in, NODE_MIN_BYTES);

    struct span *strings = arena_new(arena, added.strings, sizeof *strings);
    struct module *modules = arena_new(arena, added.modules, sizeof *modules);
    struct location *locations = arena_new(arena, added.locations, sizeof *locations);
    struct node *nodes = arena_new(arena, added.nodes, sizeof *nodes);

    if (!strings || !modules || !locations || !nodes ||
        definition_counts_sum(known) + definition_counts_sum(added) > INT32_MAX)
        return error_set(err, ERROR_LIMIT, "too many definitions");

    *definitions = (struct definitions){
        .known = known,
        .added = added,
        .strings = strings,
        .modules = modules,
        .locations = locations,
        .nodes = nodes,
    };
    if (!decode_strings(in, definitions, strings, err) || !decode_modules(in, definitions, modules, err) ||
        !decode_locations(in, definitions, locations, err) || !decode_nodes(in, definitions, nodes, err))
        return false;
    return !in->failed || error_set(err, ERROR_INVALID, "the definitions are cut short");
}
