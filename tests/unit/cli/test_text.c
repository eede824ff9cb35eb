#include "common/utf8.h"
#include "server/cli/table.h"
#include "server/cli/text.h"
#include "tests/unit/unit.h"

static void amounts_have_three_digits_and_a_unit(void **state)
{
    static const struct {
        double value;
        const char *unit, *text;
    } cases[] = {
        {0, "nanoseconds", "0"},
        {999, "nanoseconds", "999 ns"},
        {999.6e6, "nanoseconds", "1.00 s"},
        {9.996e9, "nanoseconds", "10.0 s"},
        {7200e9, "nanoseconds", "2.00 h"},
        {1536, "bytes", "1.50 KiB"},
        {7, "count", "7"},
        {0.00125, "count", "0.00125"},
        {3.2e9, "cycles", "3.20 G"},
        {1e30, "count", "1e+15 P"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(format_amount(cases[i].value, cases[i].unit).text, cases[i].text);
}

static void shares_say_none_and_all_only_when_exact(void **state)
{
    (void)state;
    assert_string_equal(format_share(0).text, "0%");
    assert_string_equal(format_share(1e-9).text, "<0.1%");
    assert_string_equal(format_share(0.99999).text, "99.9%");
    assert_string_equal(format_share(1).text, "100%");
}

static void changes_counts_and_times_are_readable(void **state)
{
    (void)state;
    assert_string_equal(format_change(10, 3).text, "+30.0%");
    assert_string_equal(format_change(10, -10).text, "-100.0%");
    assert_string_equal(format_change(0, 3).text, "new");
    assert_string_equal(format_count(INT64_MAX).text, "9,223,372,036,854,775,807");
    assert_string_equal(format_count(999).text, "999");
    assert_string_equal(format_time(86400.02).text, "1970-01-02T00:00:00.020Z");
    assert_string_equal(format_time(1e300).text, "9999-12-31T23:59:59Z");
}

static void any_bytes_fit_their_width_and_stay_text(void **state)
{
    static const char *const pieces[] = {"a",  "\x1b",      "\n",       "\xff",        "\xe6",
                                         "漢", "e\xcc\x81", "\xc2\x9b", "\xe2\x80\xa8"};
    struct random random = unit_random();

    (void)state;
    for (int round = 0; round < 5000; round++) {
        struct buffer text = {0}, fitted = {0}, again = {0};
        size_t width = random_below(&random, 24);

        for (size_t left = random_below(&random, 20); left > 0; left--)
            buffer_put_text(&text, pieces[random_below(&random, COUNT_OF(pieces))]);
        text_put_fitted(&fitted, buffer_span(&text), width);
        utf8_put_printable(&again, buffer_span(&fitted));

        size_t whole = text_width(buffer_span(&text));
        assert_string_equal(buffer_text(&again), buffer_text(&fitted));
        assert_in_range(text_width(buffer_span(&fitted)), whole <= width ? whole : MAX(width, 2) - 2,
                        MIN(whole, width));
        buffer_fini(&again);
        buffer_fini(&fitted);
        buffer_fini(&text);
    }
}

static void a_narrow_table_shortens_names_and_never_numbers(void **state)
{
    struct table table = {.number_count = 1};
    struct buffer out = {0};

    (void)state;
    table_add_row(&table, (const char *[]){"N"}, "", "F");
    table_add_row(&table, (const char *[]){"12345"}, "liblong.so.6", "a_rather_long_function");
    table_put(&table, 1, &out);
    assert_string_equal(buffer_text(&out), "    N  -       F\n12345  lib….6  a_rath…ction\n");
    buffer_fini(&out);
    table_fini(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(amounts_have_three_digits_and_a_unit),
        cmocka_unit_test(shares_say_none_and_all_only_when_exact),
        cmocka_unit_test(changes_counts_and_times_are_readable),
        cmocka_unit_test(any_bytes_fit_their_width_and_stay_text),
        cmocka_unit_test(a_narrow_table_shortens_names_and_never_numbers),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
