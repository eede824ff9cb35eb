/* Random mishaps around midnight. The model server checks the protocol's rules, and that no batch ever changes. */
#include "tests/unit/unit.h"
#include "tests/unit/uplink/world.h"

#define EVENTS 20000

static void rare_mishap(struct world *world, struct random *random, bool kills)
{
    switch (random_below(random, 8)) {
    case 0:
    case 1:
        world_cut(world);
        break;
    case 2:
        world->server_down = random_below(random, 4) == 0;
        if (world->server_down)
            world_cut(world);
        break;
    case 3:
    case 4:
        world->server.retries = (int)random_below(random, 3);
        world->server.wait_ms = (uint32_t)random_below(random, 2) * 300;
        break;
    case 5:
        world->clock_error_us = SECONDS(random_below(random, 3)) * 40000 - SECONDS(40000);
        break;
    default:
        if (kills)
            world_restart(world);
    }
}

static void play(struct world *world, bool kills)
{
    struct random random = unit_random();

    world->server.table_budget = 140;
    world_restart(world);

    for (int event = 0; event < EVENTS; event++) {
        uint64_t choice = random_below(&random, 100);

        if (choice < 8)
            world_submit_at(world, MIDNIGHT_US - (int64_t)random_below(&random, 8) * US_PER_MS,
                            1 + random_below(&random, 6));
        else if (choice < 11)
            rare_mishap(world, &random, kills);
        else if (choice < 25)
            world->true_us += (int64_t)random_below(&random, 60 * US_PER_MS);
        else
            world_turn(world, random_below(&random, 150), random_below(&random, 40));
    }

    world->server_down = false;
    uploader_finish(world->uploader, world_now(world));
    world_run(world, SECONDS(60));
    assert_true(world->finished);

    /* The run proves nothing unless batches were sent again. */
    int resent = 0;

    for (size_t i = 0; i < world->server.batches.count; i++)
        resent += world->server.batches.items[i].arrivals > 1;
    assert_true(resent > 20);
}

static void every_sample_is_stored_once_from_memory(void **state)
{
    struct world *world = *state;

    play(world, false);
    world_assert_stored(world, 0, world->taken_us.count, SECONDS(1));
}

static void every_sample_is_stored_once_through_kills_with_a_spool(void **state)
{
    struct world *world = *state;

    world->spool_bytes = 64 * MIB;
    play(world, true);
    assert_true(world->runs > 50);
    world_assert_stored(world, 0, world->taken_us.count, SECONDS(1));
}

static void assert_stored_or_counted(struct world *world)
{
    uint64_t dropped = uploader_totals(world->uploader).samples_dropped;

    assert_true(dropped > 0);
    assert_int_equal(world_stored_count(world) + dropped, world->taken_us.count);
    for (size_t i = 0; i < world->server.samples.count; i++)
        assert_in_range(world->server.samples.items[i].stored, 0, 1);
}

static void every_sample_is_stored_or_counted_with_little_memory(void **state)
{
    struct world *world = *state;

    world->memory_bytes = KIB;
    play(world, false);
    assert_stored_or_counted(world);
}

static void every_sample_is_stored_or_counted_with_a_small_spool(void **state)
{
    struct world *world = *state;

    world->spool_bytes = 16 * KIB;
    play(world, false);
    assert_stored_or_counted(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        world_test(every_sample_is_stored_once_from_memory),
        world_test(every_sample_is_stored_once_through_kills_with_a_spool),
        world_test(every_sample_is_stored_or_counted_with_little_memory),
        world_test(every_sample_is_stored_or_counted_with_a_small_spool),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
