/* Whatever happens to a store, in whatever order, it answers as a plain list of samples does. */
#include "tests/unit/store/rig.h"

#define STEPS 200
#define SENDERS 3
#define BATCH_FACTS_MAX 24

#define PICK(world, choices) ((choices)[below(world, COUNT_OF(choices))])

struct peer {
    struct sender sender;
    struct fact last[BATCH_FACTS_MAX];
    size_t last_count;
};

struct world {
    struct rig *rig;
    struct random random;
    struct peer peers[SENDERS];
    struct store_chore *chore;
    bool chore_has_run;

    /* Proof that the run went where it was meant to. */
    int batches_not_fresh;
    int batches_beside_a_chore;
    int answers_with_data;
    uint64_t series_deleted;
};

static int64_t below(struct world *world, int64_t bound)
{
    return (int64_t)random_below(&world->random, (uint64_t)bound);
}

static struct fact random_series(struct world *world)
{
    static const char *const services[] = {"api", "db", "web"};
    static const char *const hosts[] = {"a", "b", "c\"\\\xc3\xa9", NULL};
    static const struct period periods[] = {{1, 1}, {1, 1}, {10101010, 1}, {1000000000, 99}, {1, 3}};
    static const struct fact types[] = {
        {.type = "cpu", .unit = "nanoseconds"},
        {.type = "cpu", .unit = "nanoseconds"},
        {.type = "alloc_space", .unit = "bytes", .flags = SERIES_UNCOUNTED},
        {.type = "inuse_space", .unit = "bytes", .flags = SERIES_GAUGE},
    };
    struct fact fact = PICK(world, types);

    fact.service = PICK(world, services);
    fact.host = PICK(world, hosts);
    fact.period = PICK(world, periods);
    return fact;
}

static void vary_sample(struct world *world, struct fact *fact)
{
    static const char *const threads[] = {NULL, "main", "worker", "worker"};
    static const char *const spans[] = {NULL, NULL, "x", "y"};
    bool may_be_huge = fact->period.numerator == 1;
    int64_t kind = below(world, 20);

    fact->count = kind == 0                  ? 0
                  : kind <= 2 && may_be_huge ? (uint64_t)(INT64_MAX - below(world, 3))
                  : kind <= 6                ? (uint64_t)below(world, 100000)
                                             : 1;
    fact->stack = below(world, 30) == 0 ? ""
                                        : rig_text(world->rig, "main;f%d%s", (int)below(world, 1 + below(world, 200)),
                                                   below(world, 2) ? ";leaf" : "");
    fact->leaf_offset = (uint32_t)below(world, below(world, 2) ? 64 : UINT32_MAX);
    fact->tid = (uint32_t)below(world, COUNT_OF(threads));
    fact->thread = threads[fact->tid];
    fact->span = strcmp(fact->service, "api") == 0 ? PICK(world, spans) : NULL;
}

/* Mostly now. Otherwise late, or at a time that has data and may well be rolled up. */
static int64_t random_time(struct world *world)
{
    const struct facts *facts = &world->rig->facts;
    int64_t kind = below(world, 10);

    if (kind < 3 && facts->count > 0)
        return facts->items[below(world, (int64_t)facts->count)].time_us;
    return world->rig->now_us - below(world, kind == 3 ? 2 * US_PER_DAY : kind == 4 ? HOUR_US : SLOT_US);
}

static void draw_batch(struct world *world, struct peer *peer)
{
    int64_t start_us = random_time(world);
    int64_t last_us = MIN(timestamp_floor(start_us, US_PER_DAY) + US_PER_DAY - 1, world->rig->now_us + MINUTE_US);
    struct fact fact = {0};

    peer->last_count = 1 + (size_t)below(world, BATCH_FACTS_MAX);
    for (size_t i = 0; i < peer->last_count; i++) {
        if (i == 0 || below(world, 6) == 0) {
            fact = random_series(world);
            fact.time_us = start_us;
        }
        vary_sample(world, &fact);
        fact.time_us += below(world, 2) * below(world, SLOT_US / 2);
        fact.time_us = MIN(fact.time_us, last_us);
        peer->last[i] = fact;
    }
}

static void append_last(struct world *world, struct peer *peer, enum store_verdict wanted)
{
    struct error err = {.message = "the other of accepted and duplicate"};

    assert_ok(sender_append(&peer->sender, world->rig->store, peer->sender.sequence, peer->last, peer->last_count,
                            world->rig->now_us, &err) == wanted,
              &err);
    world->batches_not_fresh += !peer->sender.was_fresh;
    world->batches_beside_a_chore += world->chore != NULL;
}

static void send_group(struct world *world)
{
    struct error err;

    for (int64_t batches = 1 + below(world, 3); batches > 0; batches--) {
        struct peer *peer = &PICK(world, world->peers);

        if (peer->last_count > 0 && below(world, 5) == 0) {
            sender_reconnect(&peer->sender);
            append_last(world, peer, STORE_DUPLICATE);
            continue;
        }

        draw_batch(world, peer);
        peer->sender.sequence += 1 + (uint64_t)below(world, 2);
        append_last(world, peer, STORE_ACCEPTED);
        for (size_t i = 0; i < peer->last_count; i++)
            *array_push(&world->rig->facts) = peer->last[i];
    }
    assert_ok(rig_commit(world->rig, &err), &err);
}

/* One of a chore's three stages, so that anything can happen between them. */
static void advance_chore(struct world *world)
{
    if (!world->chore) {
        world->chore = store_take_chore(world->rig->store, world->rig->now_us);
        world->chore_has_run = false;
    } else if (!world->chore_has_run) {
        store_run_chore(world->chore);
        world->chore_has_run = true;
    } else {
        store_finish_chore(world->rig->store, world->chore, world->rig->now_us);
        world->chore = NULL;
    }
}

static void end_chore(struct world *world)
{
    while (world->chore)
        advance_chore(world);
}

static void restart(struct world *world)
{
    end_chore(world);
    if (below(world, 2))
        rig_kill(world->rig);
    else
        rig_stop(world->rig);
    rig_start(world->rig);
    for (size_t i = 0; i < SENDERS; i++)
        sender_reconnect(&world->peers[i].sender);
}

static void delete_some(struct world *world)
{
    static const char *const selectors[] = {"{service=\"web\"}", "{service=\"api\",host=\"a\"}", "{host=\"b\"}",
                                            "{service=\"db\",host!=\"a\"}", "{service=\"nobody\"}"};

    world->series_deleted += rig_delete(world->rig, PICK(world, selectors), below(world, 2) ? "cpu" : NULL);
}

/* For a whole day the store lists each series that was defined, and a resend can define a deleted one again. */
static void expect_at_least(struct world *world, struct question question, char *wanted)
{
    struct error err;
    char *got = store_answer(world->rig->store, question, NULL, &err);

    assert_ok(got, &err);
    for (char *rest = wanted, *line; (line = strsep(&rest, "\n"));)
        assert_contains(got, line);
    free(got);
}

static void ask(struct world *world)
{
    static const char *const selectors[] = {
        NULL,
        NULL,
        "{service=\"api\"}",
        "{service!=\"db\",host=\"a\"}",
        "{host=~\"a|b\"}",
        "{host!~\".+\"}",
        "{host!=\"nobody\"}",
        "{thread=\"worker\"}",
        "{tid!=\"2\",host!=\"b\"}",
        "{span=\"x\"}",
        "{span!=\"y\"}",
    };
    static const char *const types[] = {NULL, NULL, "cpu", "inuse_space"};
    static const char *const labels[] = {NULL, NULL, NULL, NULL, "host", "service", "thread", "span"};
    static const int64_t edges_us[] = {SLOT_US, SLOT_US, 5 * MINUTE_US, HOUR_US, US_PER_DAY};
    static const int64_t steps_us[] = {0, 0, 0, SLOT_US, 7 * SLOT_US, 5 * MINUTE_US, 90 * MINUTE_US, US_PER_DAY};
    static const enum store_grain grains[] = {STORE_BY_SERVICE, STORE_BY_SERVICE, STORE_BY_SERIES, STORE_SERIES_ONLY,
                                              STORE_BY_SAMPLE};
    struct question question = {0};

    question.selector = PICK(world, selectors);
    question.type = PICK(world, types);
    question.step_us = PICK(world, steps_us);
    question.grain = PICK(world, grains);
    question.label = PICK(world, labels);
    question.totals_only = below(world, 4) == 0;

    int64_t one_us = random_time(world);
    int64_t other_us = random_time(world);
    bool is_exact = question.grain == STORE_BY_SAMPLE;

    question.from_us = timestamp_floor(MIN(one_us, other_us), is_exact ? 1 : PICK(world, edges_us));
    question.until_us = timestamp_ceil(MAX(one_us, other_us) + 1, is_exact ? 1 : PICK(world, edges_us));

    char *wanted = model_answer(&world->rig->facts, question);
    bool has_whole_day = timestamp_ceil(question.from_us, US_PER_DAY) + US_PER_DAY <= question.until_us;

    world->answers_with_data += wanted[0] != '\0';
    if (question.grain == STORE_SERIES_ONLY && has_whole_day && world->series_deleted > 0)
        expect_at_least(world, question, wanted);
    else
        rig_expect_text(world->rig, question, wanted);
    free(wanted);
}

static void take_step(struct world *world)
{
    int64_t kind = below(world, 100);

    if (kind < 35)
        send_group(world);
    else if (kind < 60)
        rig_wait(world->rig, below(world, kind < 55 ? 2 * SLOT_US : HOUR_US));
    else if (kind < 88)
        advance_chore(world);
    else if (kind < 93)
        rig_run_chores(world->rig);
    else if (kind < 97)
        restart(world);
    else
        delete_some(world);
}

static void answers_match_a_list_of_samples(void **state)
{
    struct world world = {.rig = *state, .random = unit_random()};
    struct rig *rig = world.rig;

    rig->now_us = MIDNIGHT_US - 40 * MINUTE_US;
    rig_start(rig);
    for (size_t i = 0; i < SENDERS; i++)
        sender_init(&world.peers[i].sender, (uint8_t)(i + 1));

    for (int step = 0; step < STEPS; step++) {
        take_step(&world);
        ask(&world);
        ask(&world);
        if (step % 50 == 0)
            rig_expect_sound(rig);
    }

    end_chore(&world);
    rig_expect_all(rig);
    rig_wait(rig, US_PER_DAY);
    rig_settle(rig);
    assert_int_equal(rig_status(rig).pending_work, 0);
    rig_expect_all(rig);
    for (int i = 0; i < 100; i++)
        ask(&world);
    rig_expect_sound(rig);

    assert_string_equal(rig_log(), "");
    assert_true(world.batches_not_fresh > 0 && world.batches_beside_a_chore > 0 && world.series_deleted > 0);
    assert_true(world.answers_with_data > STEPS / 2);
    for (size_t i = 0; i < SENDERS; i++)
        sender_fini(&world.peers[i].sender);
}

static struct store_chore *begin_rollup(struct rig *rig)
{
    struct fact other_host = fact_of("api", "main;other", NOON_US - HOUR_US);

    other_host.host = "b";
    rig_start(rig);
    rig_store_one(rig, fact_of("api", "main;early", NOON_US - HOUR_US));
    rig_store_one(rig, other_host);
    for (int i = 0; i < 3; i++)
        rig_wait(rig, SLOT_US);

    struct store_chore *chore = store_take_chore(rig->store, rig->now_us);
    assert_non_null(chore);
    store_run_chore(chore);
    return chore;
}

static void end_rollup(struct rig *rig, struct store_chore *chore)
{
    store_finish_chore(rig->store, chore, rig->now_us);
    rig_expect_all(rig);
    rig_settle(rig);
    rig_expect_all(rig);
    rig_expect_sound(rig);
    assert_int_equal(rig_status(rig).pending_work, 0);
}

static void data_sealed_during_a_rollup_is_kept(void **state)
{
    struct rig *rig = *state;
    struct store_chore *chore = begin_rollup(rig);

    rig_store_one(rig, fact_of("api", "main;late", NOON_US - HOUR_US));
    rig_wait(rig, SLOT_US);
    rig_wait(rig, SLOT_US);
    assert_int_equal(rig_sql(rig, TODAY, "SELECT count(*) FROM journal"), 0);
    end_rollup(rig, chore);
}

static void data_deleted_during_a_rollup_stays_deleted(void **state)
{
    struct rig *rig = *state;
    struct store_chore *chore = begin_rollup(rig);

    assert_int_equal(rig_delete(rig, "{host=\"b\"}", NULL), 1);
    end_rollup(rig, chore);
}

static void a_whole_day_is_answered_from_its_rollup(void **state)
{
    struct rig *rig = *state;

    rig_start(rig);
    rig_fill(rig);
    assert_true(rig_sql(rig, YESTERDAY, "DELETE FROM blobs WHERE key >> 60 != 0; SELECT changes()") > 0);
    rig_expect(rig, (struct question){.until_us = MIDNIGHT_US});
}

static void a_resend_after_a_kill_counts_once(void **state)
{
    struct rig *rig = *state;
    struct fact before = fact_of("api", "main;before", MIDNIGHT_US - 1);
    struct fact after = fact_of("api", "main;after", MIDNIGHT_US);
    struct error err;

    rig_start(rig);
    rig_store_one(rig, before);
    rig_store_one(rig, after);
    rig_kill(rig);
    rig_start(rig);

    assert_int_equal(sender_append(&rig->sender, rig->store, 1, &before, 1, rig->now_us, &err), STORE_DUPLICATE);
    assert_int_equal(sender_append(&rig->sender, rig->store, 2, &after, 1, rig->now_us, &err), STORE_DUPLICATE);
    assert_ok(rig_commit(rig, &err), &err);
    rig_expect_text(rig, (struct question){0}, "api cpu 1/1 main;after = 1\napi cpu 1/1 main;before = 1\n");
}

static void a_dictionary_of_many_chunks_is_read_back(void **state)
{
    struct rig *rig = *state;

    rig_start(rig);
    for (int i = 0; i < 100; i++) {
        rig_store_one(rig, fact_of("api", rig_text(rig, "main;f%d", i), NOON_US));
        if (i == 70) {
            rig_kill(rig);
            rig_start(rig);
        }
    }
    rig_expect_all(rig);
    assert_in_range(rig_sql(rig, TODAY, "SELECT count(*) FROM chunks"), 1, 50);
}

static void a_slot_with_more_samples_than_a_row_holds_is_whole(void **state)
{
    struct rig *rig = *state;
    struct facts facts = {0};

    for (int i = 0; i < 70000; i++) {
        *array_push(&facts) = fact_of("api", i % 3 ? "a" : "b", NOON_US + i * 100);
        facts.items[i].tid = 0;
    }
    rig_start(rig);
    rig_store(rig, facts.items, facts.count);
    rig_settle(rig);

    assert_int_equal(rig_sql(rig, TODAY_DETAIL, "SELECT count(*) FROM samples"), 2);
    rig_expect_text(rig, (struct question){.selector = "{tid=\"\"}"}, "api cpu 1/1 a = 46666\napi cpu 1/1 b = 23334\n");
    array_fini(&facts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(answers_match_a_list_of_samples),
        rig_test(data_sealed_during_a_rollup_is_kept),
        rig_test(data_deleted_during_a_rollup_stays_deleted),
        rig_test(a_whole_day_is_answered_from_its_rollup),
        rig_test(a_resend_after_a_kill_counts_once),
        rig_test(a_dictionary_of_many_chunks_is_read_back),
        rig_test(a_slot_with_more_samples_than_a_row_holds_is_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
