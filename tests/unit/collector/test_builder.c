/* Batches, as the server would decode them. */
#include "tests/unit/unit.h"

#include <unistd.h>

#include "collector/recorder.h"
#include "schema/batch_codec.h"
#include "schema/wire.h"

#define NOON_US (INT64_C(20000) * 86400 * 1000000 + INT64_C(43200) * 1000000)

static struct builder *builder;

static struct {
    size_t count;
    struct buffer payload;
    struct arena arena;
    struct batch batch;
} received;

static void receive(void *context, const struct batch *batch)
{
    struct batch_decoder *decoder = batch_decoder_new();
    struct batch numbered = *batch;
    struct error err;

    (void)context;
    numbered.sequence = ++received.count;
    received.payload.len = 0;
    arena_fini(&received.arena);

    batch_encode(&numbered, &received.payload);
    assert_true(received.payload.len <= WIRE_MAX_PAYLOAD_BYTES);
    assert_ok(batch_decode(decoder, buffer_span(&received.payload), &received.arena, &received.batch, &err), &err);
    batch_decoder_free(decoder);
}

static const struct batch_sink sink = {.take = receive};

static int set_up(void **state)
{
    struct series series = {.type = span_of_text("cpu"), .unit = span_of_text("nanoseconds")};

    (void)state;
    builder = builder_new(span_of_text("api"), series, (struct period){1000, 1});
    received.count = 0;
    received.arena = arena_with_limit(BATCH_ARENA_BYTES);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    builder_free(builder);
    buffer_fini(&received.payload);
    arena_fini(&received.arena);
    return 0;
}

static uint32_t add_call(uint32_t stack, const char *function, const char *path)
{
    return builder_add_frame(builder, stack, &(struct frame){.function = span_of_text(function), .module.path = path});
}

static void each_batch_stands_alone_and_repeats_nothing(void **state)
{
    (void)state;
    for (int round = 0; round < 2; round++) {
        for (int64_t i = 0; i < 3; i++) {
            struct sample sample = {.time_us = i == 2 ? 0 : 1000 * (i + 1), .count = 1};

            sample.stack = add_call(add_call(add_call(0, "main", "/app"), "qsort", "/libc"), "compare", "/app");
            sample.thread = builder_add_thread(builder, 7, 8, i ? "renamed" : "worker", "app");
            builder_add_sample(builder, sample);
        }
        builder_take(builder, NOON_US, sink);

        const struct batch_part *part = received.batch.parts;
        assert_true(received.batch.fresh && span_is(part->service, "api"));
        assert_int_equal(part->definitions.added.nodes, 3);
        assert_int_equal(part->definitions.added.modules, 2);
        assert_int_equal(part->thread_count, 2);
        assert_int_equal(part->runs->sample_count, 3);
        assert_int_equal(part->runs->samples[0].time_us, NOON_US + 1000);
        assert_int_equal(part->runs->samples[2].time_us, NOON_US + 2000);
    }

    builder_take(builder, NOON_US, sink);
    assert_int_equal(received.count, 2);
}

static void a_full_batch_is_within_the_limits(void **state)
{
    static const size_t name_lengths[] = {0, 8, STRING_MAX_BYTES};
    static char name[STRING_MAX_BYTES];

    (void)state;
    for (size_t i = 0; i < COUNT_OF(name_lengths); i++) {
        uint64_t added = 0;

        for (; !builder_is_full(builder); added++) {
            memcpy(name, &added, sizeof added);

            uint32_t stack = builder_add_frame(builder, 0, &(struct frame){.function = span_of(name, name_lengths[i])});
            builder_add_sample(builder, (struct sample){.count = 1, .stack = stack});
        }
        builder_take(builder, NOON_US, sink);
        assert_int_equal(batch_sample_count(&received.batch), added);
    }
}

static struct location location_of(uint32_t node)
{
    const struct definitions *definitions = &received.batch.parts->definitions;

    return definitions->locations[definitions->nodes[node - 1].location - 1];
}

static void leaves_are_rounded_and_gaps_are_marked(void **state)
{
    struct binaries *binaries = binaries_new((struct elf_debug_dirs){0});
    struct tasks *tasks = tasks_new(binaries);
    struct recorder *recorder = recorder_new(tasks, NULL, builder, sink);
    struct event_sink events = recorder_sink(recorder);
    struct event event = {.kind = EVENT_SAMPLE, .pid = (uint32_t)getpid(), .tid = (uint32_t)getpid()};
    uint64_t return_address = (uintptr_t)set_up + 5;

    (void)state;
    /* At a function's first instruction, and then further in. The stack holds no more than one return address. */
    event.sample.user_state = USER_STATE_NATIVE;
    event.sample.user = (struct unwind_input){.registers.known = REGISTERS_ALL, .stack = span_of(&return_address, 8)};
    event.sample.user.registers.values[REGISTER_PC] = (uintptr_t)receive;
    events.take(events.context, &event);
    event.sample.user.registers.values[REGISTER_PC] += 20;
    events.take(events.context, &event);
    events.take(events.context, &(struct event){.kind = EVENT_LOST, .lost_count = 5});
    recorder_flush(recorder);

    const struct definitions *definitions = &received.batch.parts->definitions;
    const struct sample *samples = received.batch.parts->runs->samples;
    uint32_t caller = definitions->nodes[samples[0].stack - 1].parent;
    struct location leaf = location_of(samples[1].stack);

    assert_true(span_is(definitions->strings[leaf.function - 1], "receive"));
    assert_int_equal(definitions->modules[leaf.module - 1].flags, MODULE_EXECUTABLE);
    assert_int_equal(leaf.address, location_of(samples[0].stack).address);
    assert_int_equal(samples[1].leaf_offset, 20);
    assert_int_equal(location_of(caller).flags, LOCATION_RETURN_ADDRESS);
    assert_int_equal(location_of(caller).function_offset, 5);
    assert_int_equal(location_of(definitions->nodes[caller - 1].parent).kind, LOCATION_TRUNCATED);
    assert_int_equal(location_of(samples[2].stack).kind, LOCATION_LOST);
    assert_int_equal(samples[2].count, 5);
    assert_int_equal(recorder_counts(recorder).taken, 7);
    assert_int_equal(recorder_counts(recorder).truncated, 2);

    recorder_free(recorder);
    tasks_free(tasks);
    binaries_free(binaries);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(each_batch_stands_alone_and_repeats_nothing, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_full_batch_is_within_the_limits, set_up, tear_down),
        cmocka_unit_test_setup_teardown(leaves_are_rounded_and_gaps_are_marked, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
