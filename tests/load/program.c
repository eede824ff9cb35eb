#include "tests/load/program.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#define DEPTH_MIN 20
#define DEPTH_MAX 60
/* With a function's start, that makes at most 64,000 locations: their numbers fit in 16 bits. */
#define CALL_SITES_MAX 7
#define THREAD_ENTRIES 4
/* A stack is this many frames deeper or shallower than the one it is made from, at most. */
#define DEPTH_STEP 6
/* It also forgoes at most so many of the frames that they could share. */
#define UNSHARED_MAX 12

struct function {
    struct location start;
    uint32_t code_bytes;
    uint32_t site_count;
    uint16_t callees[CALL_SITES_MAX];
};

struct builder {
    struct program *program;
    struct random random;
    struct function functions[PROGRAM_FUNCTIONS];
    ARRAY(uint32_t) ends; /* The node of each stack. */
};

static uint32_t between(struct builder *builder, uint32_t least, uint32_t most)
{
    return least + (uint32_t)random_below(&builder->random, most - least + 1);
}

static const char *any_word(struct builder *builder)
{
    static const char *const words[] = {
        "accept",  "arena",   "async",   "batch",   "block",    "buffer",  "cache",   "channel",   "check",  "client",
        "column",  "commit",  "compact", "context", "cursor",   "decode",  "digest",  "dispatch",  "encode", "entry",
        "event",   "execute", "filter",  "flush",   "future",   "handler", "header",  "index",     "insert", "invoke",
        "journal", "lookup",  "manager", "merge",   "message",  "metric",  "parse",   "partition", "plan",   "policy",
        "pool",    "query",   "queue",   "reader",  "record",   "replica", "request", "resolve",   "route",  "scan",
        "schema",  "session", "shard",   "socket",  "snapshot", "stream",  "table",   "task",      "token",  "value",
        "verify",  "visitor", "worker",  "writer",
    };

    return words[random_below(&builder->random, COUNT_OF(words))];
}

static void put_class_name(struct builder *builder, struct buffer *symbol)
{
    char name[64];
    size_t len = 0;

    for (uint32_t words = between(builder, 1, 3); words > 0; words--) {
        size_t begin = len;

        len += (size_t)snprintf(name + len, sizeof name - len, "%s", any_word(builder));
        name[begin] = (char)toupper(name[begin]);
    }
    buffer_printf(symbol, "%zu%s", len, name);
}

/* A quarter are C functions. The rest are C++ methods, some of them of templates. */
static void put_symbol(struct builder *builder, uint32_t number, struct buffer *symbol)
{
    const char *verb = any_word(builder);
    const char *noun = any_word(builder);
    const char *space = any_word(builder);
    char name[64];

    snprintf(name, sizeof name, "%s_%s_f%u", verb, noun, number);
    if (between(builder, 0, 3) == 0) {
        buffer_printf(symbol, "%s_%s", space, name);
        return;
    }

    buffer_printf(symbol, "_ZN%zu%s", strlen(space), space);
    put_class_name(builder, symbol);
    if (between(builder, 0, 3) == 0) {
        buffer_put_text(symbol, "ISt6vectorINS_");
        put_class_name(builder, symbol);
        buffer_put_text(symbol, "ESaIS2_EEE");
    }
    buffer_printf(symbol, "%zu%sEm", strlen(name), name);
    for (uint32_t parameters = between(builder, 0, 3); parameters > 0; parameters--) {
        buffer_put_text(symbol, "RKNS_");
        put_class_name(builder, symbol);
        buffer_put_byte(symbol, 'E');
    }
}

static uint32_t add_module(struct builder *builder, const char *path, uint32_t flags)
{
    struct dictionary *dictionary = builder->program->dictionary;
    struct module module = {.flags = flags};
    char build_id[41] = "";

    for (size_t i = 0; i < 5; i++)
        snprintf(build_id + 8 * i, 9, "%08" PRIx32, (uint32_t)random_next(&builder->random));
    module.path = dictionary_add_string(dictionary, span_of_text(path));
    module.build_id = dictionary_add_string(dictionary, span_of_text(build_id));
    module.architecture = dictionary_add_string(dictionary, span_of_text("x86_64"));
    return dictionary_add_module(dictionary, module);
}

/* The square of a uniform number: a tenth of the functions are the callees of a third of the sites. */
static uint16_t any_callee(struct builder *builder)
{
    uint64_t uniform = between(builder, 0, 0xffff);

    return (uint16_t)(THREAD_ENTRIES + (uniform * uniform * (PROGRAM_FUNCTIONS - THREAD_ENTRIES) >> 32));
}

static void add_functions(struct builder *builder, const char *name)
{
    static const char *const libraries[] = {"/usr/lib/libc.so.6", "/usr/lib/libstdc++.so.6", "/usr/lib/libssl.so.3",
                                            "/usr/lib/librpc.so.12", "/usr/lib/libstorage.so.4"};
    struct buffer text = {0};
    uint64_t address = 0x20000;

    buffer_printf(&text, "/srv/%s/bin/%s", name, name);
    uint32_t executable = add_module(builder, buffer_text(&text), MODULE_EXECUTABLE);
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        add_module(builder, libraries[i], 0);

    for (uint32_t number = 0; number < PROGRAM_FUNCTIONS; number++) {
        struct function *function = &builder->functions[number];

        text.len = 0;
        put_symbol(builder, number, &text);
        function->start.function = dictionary_add_string(builder->program->dictionary, buffer_span(&text));
        function->start.module = executable + (number % 2 ? between(builder, 1, COUNT_OF(libraries)) : 0);
        function->start.address = address;
        function->code_bytes = 64U << between(builder, 0, 5);
        function->site_count = between(builder, 1, CALL_SITES_MAX);
        for (uint32_t site = 0; site < function->site_count; site++)
            function->callees[site] = any_callee(builder);
        address += function->code_bytes;
    }
    buffer_fini(&text);
}

/* `offset` is that of a return address, or 0 for a leaf. */
static uint32_t add_frame(struct builder *builder, uint32_t parent, uint16_t function, uint32_t offset)
{
    struct program *program = builder->program;
    struct location location = builder->functions[function].start;

    location.address += offset;
    location.function_offset = offset;
    location.flags = offset ? LOCATION_RETURN_ADDRESS : 0;

    uint32_t id = dictionary_add_location(program->dictionary, location);
    array_extend(&program->function_of_location, (size_t)id + 1);
    program->function_of_location.items[id] = function;
    return dictionary_add_node(program->dictionary, parent, id);
}

/* Adds `frames` frames below `node`, the first of them in the function `number`. Keeps the stack if it is new. */
static void walk_calls(struct builder *builder, uint32_t node, uint16_t number, uint32_t frames)
{
    uint32_t known_nodes = dictionary_counts(builder->program->dictionary).nodes;

    for (; frames > 1; frames--) {
        const struct function *function = &builder->functions[number];
        uint32_t site = between(builder, 0, function->site_count - 1);

        node = add_frame(builder, node, number, function->code_bytes * (site + 1) / (function->site_count + 1));
        number = function->callees[site];
    }
    node = add_frame(builder, node, number, 0);
    if (node > known_nodes)
        *array_push(&builder->ends) = node;
}

static void branch_off(struct builder *builder)
{
    const struct node *nodes = dictionary_nodes(builder->program->dictionary);
    uint32_t node = builder->ends.items[random_below(&builder->random, builder->ends.count)];
    uint32_t depth = 0;

    for (uint32_t above = node; above != 0; above = nodes[above].parent)
        depth++;

    uint32_t new_depth = between(builder, MAX(depth - DEPTH_STEP, DEPTH_MIN), MIN(depth + DEPTH_STEP, DEPTH_MAX));
    uint32_t shared = MIN(depth, new_depth) - between(builder, 1, UNSHARED_MAX);

    for (; depth > shared + 1; depth--)
        node = nodes[node].parent;
    walk_calls(builder, nodes[node].parent, builder->program->function_of_location.items[nodes[node].location],
               new_depth - shared);
}

static void find_junctions(struct builder *builder)
{
    struct program *program = builder->program;
    const struct node *nodes = dictionary_nodes(program->dictionary);
    uint32_t last_node = dictionary_counts(program->dictionary).nodes;
    uint32_t *junction_of_node = memory_new((size_t)last_node + 1, sizeof *junction_of_node);
    struct junction next = {0};

    /* First just a mark: on each node that has a child other than the next node, or is the end of a chain. */
    junction_of_node[last_node] = 1;
    for (uint32_t id = 2; id <= last_node; id++) {
        if (nodes[id].parent != id - 1)
            junction_of_node[nodes[id].parent] = junction_of_node[id - 1] = 1;
    }
    junction_of_node[0] = 0;

    array_extend(&program->junctions, 1);
    for (uint32_t id = 1; id <= last_node; id++) {
        uint16_t function = program->function_of_location.items[nodes[id].location];

        if (next.length++ == 0) {
            next.parent = junction_of_node[nodes[id].parent];
            next.path_hash = program->junctions.items[next.parent].path_hash;
        }
        next.path_hash = path_hash_add(next.path_hash, function);

        if (junction_of_node[id]) {
            next.node = id;
            next.code_bytes = builder->functions[function].code_bytes;
            junction_of_node[id] = (uint32_t)program->junctions.count;
            *array_push(&program->junctions) = next;
            next.length = 0;
        }
    }

    /* Shuffled, or the frequent stacks would be the ones that all others are made from. */
    array_extend(&program->stacks, builder->ends.count);
    for (size_t i = 0; i < builder->ends.count; i++) {
        size_t other = random_below(&builder->random, i + 1);

        program->stacks.items[i] = program->stacks.items[other];
        program->stacks.items[other] = junction_of_node[builder->ends.items[i]];
    }
    free(junction_of_node);
}

void program_init(struct program *program, const char *name, size_t stack_count, uint64_t seed)
{
    struct builder *builder = memory_new(1, sizeof *builder);

    *program = (struct program){.dictionary = dictionary_new()};
    builder->program = program;
    builder->random.state = seed;
    add_functions(builder, name);

    /* One stack in a hundred shares nothing but a thread's entry, and perhaps its first calls. */
    while (builder->ends.count < stack_count) {
        if (builder->ends.count == 0 || between(builder, 0, 99) == 0) {
            uint16_t entry = (uint16_t)between(builder, 0, THREAD_ENTRIES - 1);

            walk_calls(builder, 0, entry, between(builder, DEPTH_MIN, DEPTH_MAX));
        } else {
            branch_off(builder);
        }
    }
    find_junctions(builder);

    array_fini(&builder->ends);
    free(builder);
}

void program_fini(struct program *program)
{
    dictionary_free(program->dictionary);
    array_fini(&program->function_of_location);
    array_fini(&program->junctions);
    array_fini(&program->stacks);
}
