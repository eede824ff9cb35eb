#include "collector/uplink/window.h"
#include "tests/unit/unit.h"
#include "tests/unit/uplink/support.h"
#include "tests/unit/uplink/world.h"

static void submit_each_second(struct world *world, int seconds)
{
    for (int i = 0; i < seconds; i++) {
        world_submit(world);
        world_run(world, SECONDS(1));
    }
}

static void a_batch_is_sent_at_once_and_names_only_once(void **state)
{
    struct world *world = *state;

    for (int i = 0; i < 20; i++) {
        world_submit(world);
        world_run(world, 0);
        world_assert_all_stored(world);
    }
    assert_int_equal(world->server.fresh_batches, 1);
    assert_false(uploader_is_backed_up(world->uploader));
    assert_int_equal(log_count("\n"), 0);
}

static void an_hours_outage_loses_nothing_and_logs_two_lines(void **state)
{
    struct world *world = *state;

    submit_each_second(world, 10);
    world->server_down = true;
    world_cut(world);
    submit_each_second(world, 3600);
    assert_true(uploader_is_backed_up(world->uploader));

    world->server_down = false;
    world_run(world, SECONDS(30));
    world_assert_all_stored(world);
    assert_false(uploader_is_backed_up(world->uploader));
    assert_int_equal(log_count("cannot send to the server at model:4041: connection reset"), 1);
    assert_int_equal(log_count("after an outage of 36"), 1);
    assert_int_equal(log_count("\n"), 2);
}

static void attempts_back_off_with_jitter(void **state)
{
    struct world *world = *state;
    int64_t ceiling_us = 200 * US_PER_MS;
    int64_t previous_gap_us = 0;

    world->server_down = true;
    world_run(world, SECONDS(600));
    assert_true(world->attempts_us.count > 20);

    for (size_t i = 1; i < world->attempts_us.count; i++) {
        int64_t gap_us = world->attempts_us.items[i] - world->attempts_us.items[i - 1];

        assert_in_range(gap_us, ceiling_us / 2, ceiling_us);
        assert_int_not_equal(gap_us, previous_gap_us);
        previous_gap_us = gap_us;
        ceiling_us = MIN(2 * ceiling_us, SECONDS(30));
    }

    /* The next outage starts from the short wait again. */
    world->server_down = false;
    world_run(world, SECONDS(30));
    world_cut(world);
    world_run(world, 200 * US_PER_MS);
    assert_true(world->connected);
}

static void retry_keeps_batch_ids_and_waits(void **state)
{
    struct world *world = *state;

    world->server.retries = 1;
    world->server.wait_ms = 7000;
    for (int i = 0; i < 3; i++)
        world_submit(world);

    world_run(world, SECONDS(7) - 1);
    assert_int_equal(world->server.resumes, 0);
    world_run(world, 1);
    world_assert_all_stored(world);

    assert_int_equal(world->server.batches.count, 3);
    assert_int_equal(world->server.batches.items[0].arrivals, 2);
    assert_int_equal(world->attempts_us.count, 1);
    assert_int_equal(log_count("the disk is full"), 1);
}

static void a_call_for_fresh_tables_is_met_at_once_and_quietly(void **state)
{
    struct world *world = *state;

    for (int round = 1; round <= 3; round++) {
        world->server.retries = 1;
        world_submit(world);
        world_run(world, 0);
        world_assert_all_stored(world);
        assert_int_equal(world->server.resumes, round);
    }
    assert_int_equal(log_count("\n"), 0);
}

static void endless_retries_without_a_wait_do_not_spin(void **state)
{
    struct world *world = *state;

    world->server.retries = 1000000;
    world_submit(world);
    world_run(world, SECONDS(60));
    assert_in_range(world->server.resumes, 5, 15);
}

static void the_table_budget_of_each_answer_holds(void **state)
{
    struct world *world = *state;

    world->server.table_budget = 1000;
    submit_each_second(world, 10);
    assert_int_equal(world->server.fresh_batches, 1);

    /* The next batch is on its way before the server can say so, and is given the benefit of that. */
    world->server.table_budget = 0;
    world->server.used_budget = 0;
    submit_each_second(world, 5);
    assert_int_equal(world->server.fresh_batches, 1 + 4);
    world_assert_all_stored(world);
}

static void refused_batches_are_counted_and_not_resent(void **state)
{
    struct world *world = *state;

    world->server.too_old_us = world->true_us - SECONDS(3600);
    for (int i = 0; i < 10; i++)
        world_submit_at(world, world->true_us - SECONDS(7200), 3);
    submit_each_second(world, 10);

    for (size_t serial = 0; serial < 30; serial++)
        assert_int_equal(world->server.samples.items[serial].refused, 1);
    world_assert_stored(world, 30, 40, 0);
    assert_int_equal(world->server.status.samples_refused, 30);
    assert_int_equal(log_count("it is too old"), 1);
}

static void a_malformed_batch_does_not_block_the_rest(void **state)
{
    struct world *world = *state;
    struct parcel *parcel = parcel_new(span_of_text("\x01 not a batch"));

    parcel->samples = 5;
    uploader_add(world->uploader, parcel, world_now(world));
    submit_each_second(world, 6);

    world_assert_all_stored(world);
    assert_int_equal(world->server.status.samples_refused, 5);
    assert_int_equal(log_count("cannot send a batch"), 1);
}

static void overflow_drops_and_counts_the_oldest(void **state)
{
    struct world *world = *state;

    world->memory_bytes = 8 * KIB;
    world->server_down = true;
    world_restart(world);
    for (int i = 0; i < 500; i++) {
        world_submit_at(world, world->true_us, 2);
        assert_in_range(uploader_totals(world->uploader).backlog_bytes, 1, 8 * KIB);
    }

    world->server_down = false;
    world_run(world, SECONDS(1));
    size_t dropped = world->server.status.samples_dropped;

    assert_in_range(dropped, 800, 950);
    assert_int_equal(world_stored_count(world), 1000 - dropped);
    world_assert_stored(world, dropped, 1000, 0);
    assert_int_equal(log_count("dropping the oldest"), 1);
}

static void a_batch_that_may_be_stored_is_never_counted_as_dropped(void **state)
{
    struct world *world = *state;

    world->memory_bytes = 8 * KIB;
    world->server.withholds_answers = true;
    world_restart(world);
    for (int i = 0; i < 500; i++) {
        world_submit(world);
        world_run(world, 0);
    }
    assert_int_equal(world_stored_count(world), WINDOW_MAX_PARCELS);

    world->server.withholds_answers = false;
    world_cut(world);
    world_run(world, SECONDS(1));
    assert_true(world->server.status.samples_dropped > 0);
    assert_int_equal(world_stored_count(world) + world->server.status.samples_dropped, 500);
}

static void a_silent_server_is_given_up(void **state)
{
    struct world *world = *state;

    world_run(world, 0);
    world->server.mute = true;
    world_submit(world);
    world_run(world, SECONDS(34));
    assert_int_equal(world->attempts_us.count, 1);

    /* One that accepts and never greets, too. */
    world_run(world, SECONDS(33));
    assert_int_equal(world->attempts_us.count, 3);

    world->server.mute = false;
    world_run(world, SECONDS(35));
    world_assert_all_stored(world);
    assert_int_equal(log_count("it does not answer"), 1);
}

static void a_server_that_only_tells_the_time_is_given_up(void **state)
{
    struct world *world = *state;

    world->server.withholds_answers = true;
    world_submit(world);
    world_run(world, SECONDS(119));
    assert_int_equal(world->attempts_us.count, 1);
    world_run(world, SECONDS(2));
    assert_int_equal(world->attempts_us.count, 2);
}

static void each_new_reason_for_a_goodbye_is_logged_once(void **state)
{
    struct world *world = *state;

    world->server.rejection = "too many collectors";
    world_run(world, SECONDS(100));
    world->server.rejection = "the token is wrong";
    world_run(world, SECONDS(100));

    assert_int_equal(log_count("too many collectors"), 1);
    assert_int_equal(log_count("the token is wrong"), 1);
    assert_in_range(world->attempts_us.count, 10, 25);
}

static void nonsense_from_the_server_ends_the_connection(void **state)
{
    struct world *world = *state;

    world_turn(world, 0, 0);
    buffer_put_text(&world->server.output, "HTTP/1.1 400 Bad Request\r\n");
    world_run(world, SECONDS(1));
    assert_int_equal(log_count("does not look like a Stackwell ingest port"), 1);

    world->server.withholds_answers = true;
    world_submit(world);
    world_run(world, 0);
    wire_put_answer(&world->server.output, &(struct wire_answer){.sequence = 77});
    world_run(world, 0);
    assert_int_equal(log_count("answered batch 77 out of turn"), 1);
    assert_int_equal(uploader_totals(world->uploader).samples_in_memory, 1);
}

static void status_goes_first_then_regularly_and_last(void **state)
{
    struct world *world = *state;

    world_run(world, 0);
    assert_int_equal(world->server.statuses, 1);
    world_run(world, SECONDS(61));
    assert_int_equal(world->server.statuses, 1 + 12);

    world_submit_at(world, world->true_us, 4);
    uploader_finish(world->uploader, world_now(world));
    world_run(world, 0);

    assert_true(world->finished);
    world_assert_all_stored(world);
    assert_int_equal(world->server.status.samples_taken, 4);
    assert_int_equal(world->server.status.backlog_bytes, 0);
}

static void finishing_cuts_the_back_off_short(void **state)
{
    struct world *world = *state;

    world->server_down = true;
    submit_each_second(world, 100);
    uploader_finish(world->uploader, world_now(world));
    world_run(world, SECONDS(1));
    assert_false(world->finished);
    assert_int_equal(uploader_totals(world->uploader).samples_in_memory, 100);

    world->server_down = false;
    world_run(world, 200 * US_PER_MS);
    assert_true(world->finished);
    world_assert_all_stored(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        world_test(a_batch_is_sent_at_once_and_names_only_once),
        world_test(an_hours_outage_loses_nothing_and_logs_two_lines),
        world_test(attempts_back_off_with_jitter),
        world_test(retry_keeps_batch_ids_and_waits),
        world_test(a_call_for_fresh_tables_is_met_at_once_and_quietly),
        world_test(endless_retries_without_a_wait_do_not_spin),
        world_test(the_table_budget_of_each_answer_holds),
        world_test(refused_batches_are_counted_and_not_resent),
        world_test(a_malformed_batch_does_not_block_the_rest),
        world_test(overflow_drops_and_counts_the_oldest),
        world_test(a_batch_that_may_be_stored_is_never_counted_as_dropped),
        world_test(a_silent_server_is_given_up),
        world_test(a_server_that_only_tells_the_time_is_given_up),
        world_test(each_new_reason_for_a_goodbye_is_logged_once),
        world_test(nonsense_from_the_server_ends_the_connection),
        world_test(status_goes_first_then_regularly_and_last),
        world_test(finishing_cuts_the_back_off_short),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
