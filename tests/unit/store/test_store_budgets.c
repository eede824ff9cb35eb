/* What is over a budget is merged or cut where it shows, and totals stay right. */
#include "tests/unit/store/rig.h"

static const struct question totals = {.totals_only = true};

static void store_from_host(struct rig *rig, const char *service, const char *host)
{
    struct fact fact = fact_of(service, "main", NOON_US);

    fact.host = host;
    rig_store_one(rig, fact);
}

static void series_beyond_the_budget_are_merged(void **state)
{
    struct rig *rig = *state;

    rig->config.max_series = 20;
    rig_start(rig);
    for (int i = 0; i < 50; i++)
        store_from_host(rig, "churning", rig_text(rig, "pod-%d", i));
    store_from_host(rig, "quiet", "a");

    for (int restarts = 0; restarts < 2; restarts++) {
        rig_expect(rig, (struct question){0});
        rig_expect(rig, (struct question){.selector = "{service=\"quiet\"}", .grain = STORE_BY_SERIES});
        rig_expect_text(rig, (struct question){.selector = "{over_budget=\"series\"}"}, "churning cpu 1/1 main = 40\n");

        struct store_notes notes = rig_notes(rig, (struct question){.selector = "{host=\"pod-49\"}"});
        assert_true(notes.series_over_budget && !notes.labels_over_budget);
        store_notes_fini(&notes);
        rig_stop(rig);
        rig_start(rig);
    }
}

static void long_labels_are_cut_between_characters(void **state)
{
    struct rig *rig = *state;
    struct fact fact = fact_of("api", "main", NOON_US);
    const char *kept = rig_text(rig, "%0255d", 0);

    fact.host = fact.span = rig_text(rig, "%s\xc3\xa9 and more", kept);
    rig_start(rig);
    rig_store_one(rig, fact);
    rig_settle(rig);

    rig->facts.items[0].host = rig->facts.items[0].span = kept;
    rig_expect_all(rig);
    struct store_notes notes = rig_notes(rig, (struct question){.grain = STORE_BY_SERIES});
    assert_true(notes.labels_over_budget && !notes.series_over_budget);
    store_notes_fini(&notes);
}

static void store_new_stacks(struct rig *rig, const char *service, int64_t time_us)
{
    struct fact facts[100];

    for (int batch = 0; batch < 40; batch++) {
        for (size_t i = 0; i < COUNT_OF(facts); i++)
            facts[i] = fact_of(service, rig_text(rig, "main;%0200zu", (size_t)batch * 100 + i), time_us);
        rig_store(rig, facts, COUNT_OF(facts));
    }
}

static void a_full_dictionary_charges_the_known_prefix(void **state)
{
    struct rig *rig = *state;
    struct error err;

    rig->config.dictionary_bytes = MIB;
    rig_start(rig);
    store_new_stacks(rig, "sprawling", NOON_US);
    rig_store_one(rig, fact_of("quiet", "main;work", NOON_US));
    rig_settle(rig);

    char *answer = store_answer(rig->store, (struct question){0}, NULL, &err);
    assert_ok(answer, &err);
    assert_contains(answer, "sprawling cpu 1/1 main;[over budget] = ");
    assert_contains(answer, "quiet cpu 1/1 main;work = 1");
    free(answer);

    rig_expect(rig, totals);
    assert_in_range(rig_status(rig).dictionary_bytes, 1, MIB);
    rig_expect_sound(rig);
}

static void the_dictionaries_of_many_days_share_the_budget(void **state)
{
    struct rig *rig = *state;

    rig->config.dictionary_bytes = MIB;
    rig_start(rig);
    for (int days = 0; days < 5; days++)
        store_new_stacks(rig, "api", NOON_US - days * US_PER_DAY);
    rig_wait(rig, 2 * US_PER_SECOND);
    assert_in_range(rig_status(rig).dictionary_bytes, 1, MIB);

    rig_store_one(rig, fact_of("api", "main", NOON_US));
    rig_expect(rig, totals);
    rig_expect_sound(rig);
}

static void a_rollup_too_large_for_memory_is_left_out(void **state)
{
    struct rig *rig = *state;

    rig->config.chore_bytes = 16;
    rig_start(rig);
    rig_fill(rig);
    rig_settle(rig);
    assert_contains(rig_log(), "needs more memory");
    rig_expect_all(rig);
    rig_expect_sound(rig);
}

static void store_with_unit(struct rig *rig, const char *service, const char *unit, uint32_t flags, int64_t time_us)
{
    struct fact fact = fact_of(service, "main", time_us);

    fact.unit = unit;
    fact.flags = flags;
    rig_store_one(rig, fact);
}

static void a_type_with_a_second_unit_gets_another_name(void **state)
{
    struct rig *rig = *state;

    rig_start(rig);
    store_with_unit(rig, "a", "nanoseconds", 0, NOON_US);
    rig_kill(rig);
    rig_start(rig);
    store_with_unit(rig, "b", "cycles", 0, NOON_US - US_PER_DAY);
    store_with_unit(rig, "b", "cycles", 0, NOON_US);
    store_with_unit(rig, "c", "cycles", SERIES_GAUGE, NOON_US);
    store_with_unit(rig, "d", "nanoseconds", 0, NOON_US - US_PER_DAY);

    rig_expect_text(rig, totals,
                    "a cpu 1/1 * = 1\n"
                    "b cpu:cycles 1/1 * = 2\n"
                    "c cpu:cycles:gauge 1/1 * = 1\n"
                    "d cpu 1/1 * = 1\n"
                    "gauges in 1 slots\n");
}

static void a_batch_with_one_type_too_many_is_refused_whole(void **state)
{
    struct rig *rig = *state;
    struct fact facts[] = {fact_of("api", "main", NOON_US), fact_of("db", "main", NOON_US)};
    struct error err;

    rig_start(rig);
    rig_store_one(rig, facts[0]);
    rig_sql(rig, "meta.db",
            "WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 10000) "
            "INSERT INTO types SELECT 't' || i, 'count', 0 FROM n");

    facts[1].type = "one_more";
    assert_int_equal(rig_try(rig, facts, COUNT_OF(facts), &err), STORE_REFUSED);
    assert_contains(err.message, "at most 10000 types");
    rig_store_one(rig, facts[0]);
    rig_expect_all(rig);
    rig_expect_sound(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(series_beyond_the_budget_are_merged),
        rig_test(long_labels_are_cut_between_characters),
        rig_test(a_full_dictionary_charges_the_known_prefix),
        rig_test(the_dictionaries_of_many_days_share_the_budget),
        rig_test(a_rollup_too_large_for_memory_is_left_out),
        rig_test(a_type_with_a_second_unit_gets_another_name),
        rig_test(a_batch_with_one_type_too_many_is_refused_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
