#include "collector/builder.h"

#include "collector/unwind/machine.h"
#include "common/hash.h"
#include "schema/dictionary.h"

/* Long names could otherwise outgrow a frame on the wire. */
#define FULL_DICTIONARY_BYTES MIB
#define FULL_THREADS 8192

struct builder {
    struct span service;
    struct series series;
    struct period period;

    struct dictionary *dictionary;
    ARRAY(struct sample) samples;
    ARRAY(struct thread) threads;
    struct hash_index thread_index;
    uint32_t last_module; /* Frames come in runs from the same one. */
};

struct builder *builder_new(struct span service, struct series series, struct period period)
{
    struct builder *builder = memory_new(1, sizeof *builder);

    builder->service = service;
    builder->series = series;
    builder->period = period;
    builder->dictionary = dictionary_new();
    return builder;
}

static void release_contents(struct builder *builder)
{
    dictionary_free(builder->dictionary);
    array_fini(&builder->samples);
    array_fini(&builder->threads);
    hash_index_fini(&builder->thread_index);
    builder->last_module = 0;
}

void builder_free(struct builder *builder)
{
    if (!builder)
        return;
    release_contents(builder);
    free(builder);
}

static uint32_t add_text(struct builder *builder, const char *text)
{
    return dictionary_add_string(builder->dictionary, span_of_text(text));
}

static uint32_t add_module(struct builder *builder, const struct frame_module *module)
{
    if (!module->path)
        return 0;

    if (builder->last_module != 0) {
        const struct module *last = &dictionary_modules(builder->dictionary)[builder->last_module];
        const struct span *strings = dictionary_strings(builder->dictionary);

        if (last->flags == module->flags && span_is(strings[last->path], module->path) &&
            span_is(strings[last->build_id], module->build_id))
            return builder->last_module;
    }

    struct module numbered = {.flags = module->flags};
    numbered.path = add_text(builder, module->path);
    numbered.build_id = add_text(builder, module->build_id);
    numbered.architecture = add_text(builder, MACHINE_NAME);
    return builder->last_module = dictionary_add_module(builder->dictionary, numbered);
}

uint32_t builder_add_frame(struct builder *builder, uint32_t stack, const struct frame *frame)
{
    struct location location = {
        .address = frame->address,
        .function_offset = frame->function_offset,
        .kind = (uint16_t)frame->kind,
        .flags = frame->flags,
    };

    location.module = add_module(builder, &frame->module);
    location.function = dictionary_add_string(builder->dictionary, frame->function);
    return dictionary_add_node(builder->dictionary, stack, dictionary_add_location(builder->dictionary, location));
}

uint32_t builder_add_thread(struct builder *builder, uint32_t pid, uint32_t tid, const char *name, const char *process)
{
    struct thread thread = {.pid = pid, .tid = tid};

    thread.name = add_text(builder, name);
    thread.process = add_text(builder, process);

    uint64_t hash = hash_mix(tid, thread.name);
    struct hash_probe probe = hash_index_probe(&builder->thread_index, hash);
    uint32_t id;

    while (hash_index_next(&builder->thread_index, &probe, &id)) {
        if (memcmp(&builder->threads.items[id], &thread, sizeof thread) == 0)
            return id + 1;
    }
    hash_index_add(&builder->thread_index, hash, (uint32_t)builder->threads.count);
    *array_push(&builder->threads) = thread;
    return (uint32_t)builder->threads.count;
}

void builder_add_sample(struct builder *builder, struct sample sample)
{
    if (builder->samples.count > 0)
        sample.time_us = MAX(sample.time_us, builder->samples.items[builder->samples.count - 1].time_us);
    *array_push(&builder->samples) = sample;
}

bool builder_is_full(const struct builder *builder)
{
    return builder->samples.count >= BATCH_MAX_SAMPLES / 2 || builder->threads.count >= FULL_THREADS ||
           definition_counts_sum(dictionary_counts(builder->dictionary)) >= BATCH_MAX_DEFINITIONS / 2 ||
           dictionary_bytes(builder->dictionary) >= FULL_DICTIONARY_BYTES;
}

void builder_take(struct builder *builder, int64_t clock_offset_us, struct batch_sink sink)
{
    if (builder->samples.count == 0)
        return;

    for (size_t i = 0; i < builder->samples.count; i++)
        builder->samples.items[i].time_us += clock_offset_us;

    struct sample_run run = {
        .series = 1,
        .period = builder->period,
        .samples = builder->samples.items,
        .sample_count = builder->samples.count,
    };
    struct batch_part part = {
        .service = builder->service,
        .definitions = dictionary_since(builder->dictionary, (struct definition_counts){0}),
        .threads = builder->threads.items,
        .thread_count = builder->threads.count,
        .series = &builder->series,
        .series_count = 1,
        .runs = &run,
        .run_count = 1,
    };
    struct batch batch = {
        .fresh = true,
        .start_us = run.samples[0].time_us,
        .tick_us = BUILDER_TICK_US,
        .parts = &part,
        .part_count = 1,
    };

    sink.take(sink.context, &batch);
    release_contents(builder);
    builder->dictionary = dictionary_new();
}
