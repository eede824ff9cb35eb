/* Midnight and wrong clocks. */
#include "tests/unit/unit.h"
#include "tests/unit/uplink/support.h"
#include "tests/unit/uplink/world.h"

static void a_batch_is_split_at_midnight(void **state)
{
    struct world *world = *state;

    world_submit_at(world, MIDNIGHT_US - 5 * US_PER_MS, 10);
    world_submit_at(world, MIDNIGHT_US - 5 * US_PER_MS + 37, 10);
    world_run(world, 0);

    world_assert_all_stored(world);
    assert_int_equal(world->server.batches.count, 4);
}

static void the_split_is_at_the_servers_midnight(void **state)
{
    struct world *world = *state;

    world->clock_error_us = -SECONDS(3);
    world_submit_at(world, MIDNIGHT_US - SECONDS(1), 5000);
    world_run(world, 0);

    world_assert_all_stored(world);
    assert_int_equal(world->server.batches.count, 3);
}

static void half_a_batch_is_not_counted_again(void **state)
{
    struct world *world = *state;

    world->clock_error_us = SECONDS(100);
    world->server.too_old_us = MIDNIGHT_US;
    world_submit_at(world, MIDNIGHT_US - 4 * US_PER_MS, 10);
    world_run(world, SECONDS(5));

    assert_int_equal(world->server.status.samples_refused, 4);
    assert_int_equal(world->server.batches.items[0].arrivals, 1);
    world_assert_stored(world, 4, 10, 0);
}

static void a_wrong_clock_is_corrected_logged_and_reported(void **state)
{
    struct world *world = *state;

    world->clock_error_us = 400 * US_PER_DAY;
    world_submit(world);
    world_run(world, SECONDS(60));

    world_assert_all_stored(world);
    assert_true(world->server.status.clock_correction_us == -400 * US_PER_DAY);
    assert_int_equal(log_count("34560000.0 s ahead of the server's"), 1);
}

static void steps_of_the_clock_are_followed(void **state)
{
    struct world *world = *state;
    int64_t errors_us[] = {0, -SECONDS(7200), SECONDS(5), 0};

    for (size_t i = 0; i < COUNT_OF(errors_us); i++) {
        world->clock_error_us = errors_us[i];
        world_submit(world);
        world_run(world, 0);
        world_assert_all_stored(world);
        assert_true(world->server.status.clock_correction_us == -errors_us[i]);
    }
    assert_int_equal(log_count("agrees with the server's again"), 1);
}

/* A host that boots in 1970 and gets its time before it reaches the server. */
static void batches_from_before_a_step_keep_their_own_correction(void **state)
{
    struct world *world = *state;

    for (int spooled = 0; spooled <= 1; spooled++) {
        world->spool_bytes = spooled ? MIB : 0;
        world_restart(world);

        world->clock_error_us = SECONDS(10) - world->true_us;
        world_submit(world);
        world->clock_error_us = 0;
        world_submit(world);
        if (spooled)
            world_restart(world);

        world_run(world, 0);
        world_assert_all_stored(world);
    }
}

static void a_sent_batch_ignores_later_corrections(void **state)
{
    struct world *world = *state;

    world->spool_bytes = MIB;
    world->clock_error_us = SECONDS(50);
    world->server.withholds_answers = true;
    world_restart(world);
    world_submit_at(world, MIDNIGHT_US - 5 * US_PER_MS, 10);
    world_run(world, 0);

    /* The server's clock moves by a minute, and the collector is killed. The model checks what is sent again. */
    world_restart(world);
    world->server.withholds_answers = false;
    world_turn(world, 0, 0);
    model_server_receive(&world->server, buffer_span(uploader_output(world->uploader)), world->true_us + SECONDS(60));
    uploader_output(world->uploader)->len = 0;
    world_run(world, 0);

    world_assert_all_stored(world);
    assert_int_equal(world->server.batches.count, 2);
    assert_int_equal(world->server.batches.items[1].arrivals, 2);
}

/* The correction after a measurement that finds the server `offset_ms` ahead. */
static int64_t measure_ms(struct clock_sync *clock, int64_t offset_ms, int64_t round_trip_ms)
{
    struct moment now = {.steady_us = SECONDS(1000), .base_us = MIDNIGHT_US};
    int64_t asked_us = now.steady_us - round_trip_ms * US_PER_MS;
    int64_t read_us = (asked_us + now.steady_us) / 2;

    clock_sync_measure(clock, asked_us, now.base_us + read_us + offset_ms * US_PER_MS, now);
    return clock_sync_correction(clock, now.base_us) / US_PER_MS;
}

static void correcting_has_hysteresis(void **state)
{
    struct clock_sync clock = {0};

    (void)state;
    assert_int_equal(measure_ms(&clock, 900, 20), 0);
    assert_int_equal(measure_ms(&clock, 1100, 20), 1100);
    assert_int_equal(measure_ms(&clock, 900, 20), 1100);
    assert_int_equal(measure_ms(&clock, 1500, 20), 1100);
    assert_int_equal(measure_ms(&clock, 1700, 20), 1700);
    assert_int_equal(measure_ms(&clock, 400, 20), 0);
    assert_int_equal(measure_ms(&clock, -900, 20), 0);
    assert_int_equal(measure_ms(&clock, -1100, 20), -1100);
}

static void a_slow_round_trip_counts_only_for_what_it_proves(void **state)
{
    struct clock_sync clock = {0};

    (void)state;
    assert_int_equal(measure_ms(&clock, 4000, 8000), 0);
    assert_int_equal(measure_ms(&clock, 60000, 8000), 60000);
    assert_int_equal(measure_ms(&clock, 63000, 8000), 60000);
    assert_int_equal(measure_ms(&clock, 63000, 20), 63000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        world_test(a_batch_is_split_at_midnight),
        world_test(the_split_is_at_the_servers_midnight),
        world_test(half_a_batch_is_not_counted_again),
        world_test(a_wrong_clock_is_corrected_logged_and_reported),
        world_test(steps_of_the_clock_are_followed),
        world_test(batches_from_before_a_step_keep_their_own_correction),
        world_test(a_sent_batch_ignores_later_corrections),
        world_test(correcting_has_hysteresis),
        world_test(a_slow_round_trip_counts_only_for_what_it_proves),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
