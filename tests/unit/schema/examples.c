#include "tests/unit/schema/examples.h"

#include <inttypes.h>

#include "schema/dictionary.h"
#include "tests/unit/unit.h"

static uint32_t up_to(struct random *random, uint32_t highest)
{
    return (uint32_t)random_below(random, (uint64_t)highest + 1);
}

/* Mostly 0 or 1, but of every length as a varint. */
static uint64_t any_size(struct random *random, unsigned bits)
{
    return up_to(random, 3) ? up_to(random, 1) : random_next(random) >> (64 - 1 - up_to(random, bits - 1));
}

static struct location example_location(struct random *random, struct definition_counts counts)
{
    uint16_t kind = (uint16_t)up_to(random, LOCATION_LOST);
    uint64_t address = any_size(random, 64);
    uint64_t function_offset = any_size(random, 32);

    if (kind >= LOCATION_TRUNCATED)
        return (struct location){.kind = kind};
    return (struct location){
        .kind = kind,
        .flags = (uint16_t)any_size(random, 4),
        .address = address,
        .function_offset = (uint32_t)MIN(function_offset, address),
        .module = up_to(random, counts.modules),
        .function = up_to(random, counts.strings),
        .file = up_to(random, counts.strings),
        .line = (uint32_t)any_size(random, 32),
    };
}

struct definitions example_definitions(struct random *random, struct arena *arena)
{
    static const char *const words[] = {"main", "work", "", "libc.so.6", "_ZN3foo3barEv", "\xff\n", "größe", "x86_64"};
    struct definition_counts counts = {up_to(random, 8), up_to(random, 3), 1 + up_to(random, 8), up_to(random, 200)};
    struct span *strings = arena_new(arena, counts.strings, sizeof *strings);
    struct module *modules = arena_new(arena, counts.modules, sizeof *modules);
    struct location *locations = arena_new(arena, counts.locations, sizeof *locations);
    struct node *nodes = arena_new(arena, counts.nodes, sizeof *nodes);

    for (uint32_t i = 0; i < counts.strings; i++)
        strings[i] = span_of_text(words[random_below(random, COUNT_OF(words))]);
    for (uint32_t i = 0; i < counts.modules; i++)
        modules[i] = (struct module){.path = up_to(random, counts.strings),
                                     .architecture = up_to(random, counts.strings),
                                     .flags = up_to(random, 1)};
    for (uint32_t i = 0; i < counts.locations; i++)
        locations[i] = example_location(random, counts);
    for (uint32_t i = 0; i < counts.nodes; i++)
        nodes[i] = (struct node){up_to(random, 1) ? i : up_to(random, i), 1 + up_to(random, counts.locations - 1)};

    return (struct definitions){
        .added = counts, .strings = strings, .modules = modules, .locations = locations, .nodes = nodes};
}

static struct label_set example_labels(struct random *random, struct arena *arena)
{
    static const char *const names[] = {"_a", "host", "k8s.pod"};
    struct label *items = arena_new(arena, COUNT_OF(names), sizeof *items);
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (up_to(random, 1))
            items[count++] = (struct label){span_of_text(names[i]), span_of_text(up_to(random, 1) ? "1" : "zwölf")};
    }
    return (struct label_set){items, count};
}

static struct sample_run example_run(struct random *random, const struct batch *batch, const struct batch_part *part,
                                     struct arena *arena)
{
    size_t count = up_to(random, 12);
    struct sample *samples = arena_new(arena, count, sizeof *samples);
    uint32_t varied = up_to(random, 15);
    uint32_t only_thread = up_to(random, (uint32_t)part->thread_count);
    int64_t time_us = batch->start_us;

    for (size_t i = 0; i < count; i++) {
        time_us += (int64_t)any_size(random, 16) * batch->tick_us;
        samples[i] = (struct sample){
            .time_us = time_us,
            .stack = up_to(random, part->definitions.added.nodes),
            .count = varied & 1 ? any_size(random, 32) : 1,
            .thread = varied & 2 ? up_to(random, (uint32_t)part->thread_count) : only_thread,
            .leaf_offset = varied & 4 ? (uint32_t)any_size(random, 32) : 0,
            .labels = varied & 8 ? up_to(random, (uint32_t)part->label_set_count) : 0,
        };
    }
    return (struct sample_run){
        .series = 1 + up_to(random, (uint32_t)part->series_count - 1),
        .period = {1 + any_size(random, 31), 1 + (uint32_t)any_size(random, 31)},
        .samples = samples,
        .sample_count = count,
    };
}

static void fill_part(struct random *random, const struct batch *batch, struct batch_part *part, struct arena *arena)
{
    struct thread *threads = arena_new(arena, 3, sizeof *threads);
    struct series *series = arena_new(arena, 3, sizeof *series);
    struct label_set *label_sets = arena_new(arena, 3, sizeof *label_sets);
    struct sample_run *runs = arena_new(arena, 3, sizeof *runs);

    part->definitions = example_definitions(random, arena);
    part->threads = threads;
    part->thread_count = up_to(random, 3);
    part->series = series;
    part->series_count = 1 + up_to(random, 2);
    part->label_sets = label_sets;
    part->label_set_count = up_to(random, 3);
    part->runs = runs;
    part->run_count = up_to(random, 3);

    for (size_t i = 0; i < 3; i++) {
        uint32_t strings = part->definitions.added.strings;

        threads[i] = (struct thread){(uint32_t)any_size(random, 32), up_to(random, 1), up_to(random, strings),
                                     up_to(random, strings)};
        series[i] = (struct series){span_of_text(up_to(random, 1) ? "cpu" : "wall"),
                                    span_of_text(up_to(random, 1) ? "nanoseconds" : "count"), up_to(random, 3),
                                    example_labels(random, arena)};
        label_sets[i] = example_labels(random, arena);
        runs[i] = example_run(random, batch, part, arena);
    }
}

struct batch example_batch(struct random *random, struct arena *arena)
{
    static const char *const services[] = {"api", "db", "web", "büro"};
    struct batch_part *parts = arena_new(arena, COUNT_OF(services), sizeof *parts);
    uint32_t first_service = up_to(random, 3);
    struct batch batch = {
        .sequence = 1 + any_size(random, 62),
        .fresh = true,
        .start_us = EXAMPLE_DAY_US + up_to(random, 1000000000),
        .tick_us = up_to(random, 1) ? 1 : 100,
        .parts = parts,
        .part_count = 1 + up_to(random, 2),
    };

    for (uint32_t i = 0; i < batch.part_count; i++) {
        parts[i].scope = i;
        parts[i].service = span_of_text(services[(first_service + i) % COUNT_OF(services)]);
        fill_part(random, &batch, &parts[i], arena);
    }
    return batch;
}

static void describe_string(const struct dictionary *dictionary, uint32_t id, struct buffer *out)
{
    assert_in_range(id, 0, dictionary_counts(dictionary).strings);
    buffer_printf(out, " \"%.*s\"", SPAN_FORMAT(dictionary_strings(dictionary)[id]));
}

void describe_stack(const struct dictionary *dictionary, uint32_t node, struct buffer *out)
{
    struct definition_counts counts = dictionary_counts(dictionary);

    assert_in_range(node, 0, counts.nodes);
    for (; node != 0; node = dictionary_nodes(dictionary)[node].parent) {
        assert_in_range(dictionary_nodes(dictionary)[node].parent, 0, node - 1);
        assert_in_range(dictionary_nodes(dictionary)[node].location, 1, counts.locations);
        struct location at = dictionary_locations(dictionary)[dictionary_nodes(dictionary)[node].location];

        assert_in_range(at.module, 0, counts.modules);
        struct module module = dictionary_modules(dictionary)[at.module];
        uint32_t strings[] = {at.function, at.file, module.path, module.build_id, module.architecture};

        buffer_printf(out, " (%u %u %" PRIx64 " %u %u %u", at.kind, at.flags, at.address, at.function_offset, at.line,
                      module.flags);
        for (size_t i = 0; i < COUNT_OF(strings); i++)
            describe_string(dictionary, strings[i], out);
        buffer_put_byte(out, ')');
    }
}

struct scope {
    char *service;
    struct dictionary *stacks;
    ARRAY(struct thread) threads;
    ARRAY(char *) series;
};

struct receiver {
    ARRAY(struct scope) scopes;
};

struct receiver *receiver_new(void)
{
    return memory_new(1, sizeof(struct receiver));
}

static void forget_scopes(struct receiver *receiver)
{
    for (size_t i = 0; i < receiver->scopes.count; i++) {
        struct scope *scope = &receiver->scopes.items[i];

        for (size_t k = 0; k < scope->series.count; k++)
            free(scope->series.items[k]);
        array_fini(&scope->series);
        array_fini(&scope->threads);
        dictionary_free(scope->stacks);
        free(scope->service);
    }
    array_fini(&receiver->scopes);
}

void receiver_free(struct receiver *receiver)
{
    forget_scopes(receiver);
    free(receiver);
}

static void describe_labels(struct label_set labels, struct buffer *out)
{
    for (size_t i = 0; i < labels.count; i++)
        buffer_printf(out, " %.*s=%.*s", SPAN_FORMAT(labels.items[i].name), SPAN_FORMAT(labels.items[i].value));
}

static struct scope *define(struct receiver *receiver, const struct batch_part *part)
{
    if (part->service.len > 0)
        *array_push(&receiver->scopes) =
            (struct scope){.service = memory_format("%.*s", SPAN_FORMAT(part->service)), .stacks = dictionary_new()};
    if (part->scope >= receiver->scopes.count)
        unit_fail(__FILE__, __LINE__, "a part's scope", "not defined");

    struct scope *scope = &receiver->scopes.items[part->scope];

    dictionary_load(scope->stacks, &part->definitions);
    for (size_t i = 0; i < part->thread_count; i++)
        *array_push(&scope->threads) = part->threads[i];

    for (size_t i = 0; i < part->series_count; i++) {
        const struct series *series = &part->series[i];
        struct buffer text = {0};

        buffer_printf(&text, "%.*s/%.*s/%u", SPAN_FORMAT(series->type), SPAN_FORMAT(series->unit), series->flags);
        describe_labels(series->labels, &text);
        *array_push(&scope->series) = (char *)buffer_text(&text);
    }
    return scope;
}

static void describe_run(const struct scope *scope, const struct batch_part *part, const struct sample_run *run,
                         struct buffer *out)
{
    if (run->series == 0 || run->series > scope->series.count)
        unit_fail(__FILE__, __LINE__, "a run's series", "not defined");
    buffer_printf(out, "%s %s, period %" PRIu64 "/%u\n", scope->service, scope->series.items[run->series - 1],
                  run->period.numerator, run->period.denominator);

    for (size_t i = 0; i < run->sample_count; i++) {
        const struct sample *sample = &run->samples[i];

        if (sample->thread > scope->threads.count || sample->labels > part->label_set_count)
            unit_fail(__FILE__, __LINE__, "a sample's thread and labels", "not defined");
        buffer_printf(out, "%" PRId64 " x%" PRIu64 " +%u", sample->time_us, sample->count, sample->leaf_offset);

        if (sample->thread) {
            struct thread thread = scope->threads.items[sample->thread - 1];

            buffer_printf(out, " thread %u/%u", thread.pid, thread.tid);
            describe_string(scope->stacks, thread.name, out);
            describe_string(scope->stacks, thread.process, out);
        }
        if (sample->labels)
            describe_labels(part->label_sets[sample->labels - 1], out);
        describe_stack(scope->stacks, sample->stack, out);
        buffer_put_byte(out, '\n');
    }
}

char *receiver_describe(struct receiver *receiver, const struct batch *batch)
{
    struct buffer out = {0};

    if (batch->fresh)
        forget_scopes(receiver);
    buffer_printf(&out, "batch %" PRIu64 " from %" PRId64 " by %u\n", batch->sequence, batch->start_us, batch->tick_us);

    for (size_t i = 0; i < batch->part_count; i++) {
        const struct scope *scope = define(receiver, &batch->parts[i]);

        for (size_t k = 0; k < batch->parts[i].run_count; k++)
            describe_run(scope, &batch->parts[i], &batch->parts[i].runs[k], &out);
    }
    return (char *)buffer_text(&out);
}
