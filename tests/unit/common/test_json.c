#include <math.h>

#include "common/json.h"
#include "common/utf8.h"
#include "tests/unit/unit.h"

/* Empties `out`. */
static void expect(struct buffer *out, const char *text)
{
    assert_string_equal(buffer_text(out), text);
    buffer_fini(out);
}

static void commas_go_between_values_only(void **state)
{
    struct buffer out = {0};

    (void)state;
    json_begin_object(&out, NULL);
    json_text(&out, "bracket", "[");
    json_begin_array(&out, "list");
    json_begin_array(&out, NULL);
    json_end_array(&out);
    json_begin_object(&out, NULL);
    json_end_object(&out);
    json_bool(&out, NULL, true);
    json_bool(&out, NULL, false);
    json_end_array(&out);
    json_null(&out, "a\"key");
    json_end_object(&out);
    expect(&out, "{\"bracket\":\"[\",\"list\":[[],{},true,false],\"a\\\"key\":null}");
}

static void text_stays_text(void **state)
{
    static const char text[] = "\"\\\n\0\x7f</script>é😀\xff\xe2\x82";
    struct buffer out = {0};

    (void)state;
    json_span(&out, NULL, span_of(text, sizeof text - 1));
    expect(&out, "\"\\\"\\\\\\u000a\\u0000\\u007f\\u003c/script>é😀���\"");
}

static void any_bytes_give_one_valid_string(void **state)
{
    struct random random = unit_random();

    (void)state;
    for (int round = 0; round < 20000; round++) {
        uint64_t bytes = random_next(&random);
        struct buffer out = {0};
        size_t at = 1;

        json_span(&out, NULL, span_of(&bytes, sizeof bytes));
        assert_true(utf8_is_valid(buffer_span(&out)));
        for (; out.data[at] != '"'; at += out.data[at] == '\\' ? 2 : 1)
            assert_true(out.data[at] >= 0x20 && out.data[at] != '<');
        assert_int_equal(at, out.len - 1);
        buffer_fini(&out);
    }
}

static void integers_keep_all_their_digits(void **state)
{
    __int128 largest = (__int128)(~(unsigned __int128)0 >> 1);
    struct buffer out = {0};

    (void)state;
    json_integer(&out, NULL, 0);
    json_integer(&out, NULL, -1);
    json_integer(&out, NULL, UINT64_MAX);
    json_integer(&out, NULL, (__int128)UINT64_MAX + 1);
    expect(&out, "0,-1,18446744073709551615,18446744073709551616");

    json_integer(&out, NULL, largest);
    json_integer(&out, NULL, -largest - 1);
    expect(&out, "170141183460469231731687303715884105727,-170141183460469231731687303715884105728");
}

static void numbers_are_short_or_null(void **state)
{
    struct buffer out = {0};

    (void)state;
    json_number(&out, NULL, 0.07);
    json_number(&out, NULL, -3);
    json_number(&out, NULL, NAN);
    json_number(&out, NULL, INFINITY);
    expect(&out, "0.07,-3,null,null");
}

static void numbers_read_back_the_same(void **state)
{
    struct random random = unit_random();

    (void)state;
    for (int round = 0; round < 5000; round++) {
        double value = ldexp((double)random_next(&random), round % 1800 - 900);
        struct buffer out = {0};

        json_number(&out, NULL, value);
        assert_true(strtod(buffer_text(&out), NULL) == value);
        buffer_fini(&out);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commas_go_between_values_only),   cmocka_unit_test(text_stays_text),
        cmocka_unit_test(any_bytes_give_one_valid_string), cmocka_unit_test(integers_keep_all_their_digits),
        cmocka_unit_test(numbers_are_short_or_null),       cmocka_unit_test(numbers_read_back_the_same),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
