#include "tests/unit/unit.h"

#include "server/model/selector.h"

static bool accepts(const char *text, const char *value)
{
    struct selector selector;
    struct error err;
    size_t position;

    assert_ok(selector_parse(&selector, text, &position, &err), &err);
    assert_int_equal(selector.matchers.count, 1);
    bool accepted = matcher_accepts(&selector.matchers.items[0], span_of_text(value));
    selector_fini(&selector);
    return accepted;
}

static void operators_compare_whole_values(void **state)
{
    (void)state;
    assert_true(accepts("{a=\"x\"}", "x"));
    assert_false(accepts("{a=\"x\"}", "xx"));
    assert_true(accepts("{a!=\"x\"}", ""));
    assert_true(accepts("{a=~\"x|xy\"}", "xy"));
    assert_false(accepts("{a=~\"x|y\"}", "xy"));
    assert_false(accepts("{a!~\".*\"}", ""));
    assert_true(accepts("{a=~\".\"}", "\xc3\xa9"));
    assert_false(accepts("{a=~\"x\"}", "\xff"));
}

static void any_text_parses_or_fails_at_a_position_inside_it(void **state)
{
    static const char alphabet[] = "{}{}\"\"''\\=!~,ab. (*";
    struct random random = unit_random();
    int parsed = 0;

    (void)state;
    for (int round = 0; round < 20000; round++) {
        char text[] = "x{a=\"b\\\"\",c!~'d\\\\+'}";
        struct selector selector;
        struct error err;
        size_t position;

        for (uint64_t changes = random_below(&random, 4); changes > 0; changes--)
            text[random_below(&random, sizeof text - 1)] = alphabet[random_below(&random, sizeof alphabet)];
        parsed += selector_parse(&selector, text, &position, &err);
        assert_true(position <= strlen(text));
        selector_fini(&selector);
    }
    assert_in_range(parsed, 5000, 15000);
}

static void a_pattern_that_gives_up_is_reported(void **state)
{
    struct selector selector;
    struct error err;
    size_t position;

    (void)state;
    assert_ok(selector_parse(&selector, "{service=~\"(a+)+\"}", &position, &err), &err);
    assert_true(selector_accepts_service(&selector, span_of_text("aaaa")));
    assert_true(selector_check(&selector, &err));

    assert_false(selector_accepts_service(&selector, span_of_text("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!")));
    assert_false(selector_check(&selector, &err));
    assert_contains(err.message, "label service");
    selector_fini(&selector);
}

static void a_pattern_stops_at_the_deadline(void **state)
{
    struct deadline deadline = {0};
    struct selector selector;
    struct error err;
    size_t position;
    char value[1000];

    (void)state;
    memset(value, 'a', sizeof value);
    assert_ok(selector_parse(&selector, "{service=~\"(a|b)*\"}", &position, &err), &err);
    selector_set_deadline(&selector, &deadline);
    assert_true(selector_accepts_service(&selector, span_of(value, sizeof value)));

    deadline.cancelled = true;
    assert_false(selector_accepts_service(&selector, span_of(value, sizeof value)));
    assert_false(selector_check(&selector, &err));
    assert_int_equal(err.code, ERROR_CANCELLED);
    selector_fini(&selector);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_compare_whole_values),
        cmocka_unit_test(any_text_parses_or_fails_at_a_position_inside_it),
        cmocka_unit_test(a_pattern_that_gives_up_is_reported),
        cmocka_unit_test(a_pattern_stops_at_the_deadline),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
