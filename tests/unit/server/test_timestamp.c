#include "tests/unit/unit.h"

#include "common/memory.h"
#include "server/model/timestamp.h"

#define NOW_US INT64_C(1772366400000000) /* 2026-03-01T12:00:00Z */

static void every_form_is_read(void **state)
{
    static const struct {
        const char *text;
        int64_t after_now_us;
    } cases[] = {
        {"now", 0},
        {"now-1h30m", -5400 * US_PER_SECOND},
        {"now+5s", 5 * US_PER_SECOND},
        {"now 5s", 5 * US_PER_SECOND},
        {"1772366400.25", 250000},
        {"2026-03-01T12:00:00Z", 0},
        {"2026-03-01t12:00:00.1234567z", 123456},
        {"2026-03-01T13:30:00+01:30", 0},
        {"2026-03-01T13:00:00 01:00", 0},
        {"2026-02-28T23:00:00-13:00", 0},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        int64_t time_us;

        assert_ok(timestamp_parse(cases[i].text, NOW_US, &time_us, &err), &err);
        assert_int_equal(time_us, NOW_US + cases[i].after_now_us);
    }
}

static void what_is_not_a_time_is_refused(void **state)
{
    static const char *const texts[] = {
        "",
        "-5",
        "1e9",
        "now-",
        "nowish",
        "now-9999w",
        "2026-03-01",
        "2026-03-01T12:00:00",
        "2026-13-01T00:00:00Z",
        "2026-02-29T00:00:00Z",
        "2026-03-00T00:00:00Z",
        "2026-03-01T24:00:00Z",
        "1969-12-31T23:59:59Z",
        "99999999999999999999999",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct error err;
        int64_t time_us;

        assert_false(timestamp_parse(texts[i], NOW_US, &time_us, &err));
        assert_contains(err.message, texts[i]);
    }
}

static void parsing_undoes_formatting(void **state)
{
    struct random random = unit_random();

    (void)state;
    for (int round = 0; round < 2000; round++) {
        int64_t given_us = (int64_t)random_below(&random, 253402300800) * US_PER_SECOND;
        struct error err;
        int64_t time_us;

        assert_ok(timestamp_parse(timestamp_format(given_us).text, 0, &time_us, &err), &err);
        assert_int_equal(time_us, given_us);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_is_read),
        cmocka_unit_test(what_is_not_a_time_is_refused),
        cmocka_unit_test(parsing_undoes_formatting),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
