#include "common/buffer.h"
#include "common/cursor.h"
#include "tests/unit/unit.h"

#define CURSOR_OF(literal) cursor_of(span_of(literal, sizeof(literal) - 1))

/* Every bit length is equally likely. */
static uint64_t any_size(struct random *random)
{
    uint64_t shift = random_below(random, 64);

    return random_next(random) >> shift;
}

static void reading_undoes_writing(void **state)
{
    struct random random = unit_random();

    (void)state;
    for (int round = 0; round < 20000; round++) {
        uint64_t value = any_size(&random);
        int64_t signed_value = (int64_t)(round % 2 ? value : ~value);
        size_t size = 1 + random_below(&random, 8);
        struct buffer out = {0};

        buffer_put_signed(&out, signed_value);
        buffer_put_fixed(&out, value, size);
        buffer_put_sized(&out, span_of(&value, size - 1));
        buffer_put_varint(&out, value);

        struct cursor cursor = cursor_of(buffer_span(&out));
        assert_int_equal(cursor_signed(&cursor), signed_value);
        assert_int_equal(cursor_fixed(&cursor, size), value & (UINT64_MAX >> (64 - 8 * size)));
        assert_true(span_equal(cursor_sized(&cursor), span_of(&value, size - 1)));
        assert_int_equal(cursor_varint(&cursor), value);
        assert_false(cursor.failed);
        assert_int_equal(cursor.left, 0);
        buffer_fini(&out);
    }
}

static void encodings_are_the_documented_ones(void **state)
{
    struct cursor cursor = CURSOR_OF("\xac\x02"
                                     "\x03"
                                     "\x01\x02\x03"
                                     "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01");

    (void)state;
    assert_int_equal(cursor_varint(&cursor), 300);
    assert_int_equal(cursor_signed(&cursor), -2);
    assert_int_equal(cursor_fixed(&cursor, 3), 0x030201);
    assert_int_equal(cursor_signed(&cursor), INT64_MIN);
    assert_false(cursor.failed);
}

static void every_truncation_fails(void **state)
{
    struct buffer out = {0};

    (void)state;
    buffer_put_varint(&out, 300);
    buffer_put_sized(&out, span_of_text("text"));
    buffer_put_fixed(&out, 7, 4);
    buffer_put_varint(&out, UINT64_MAX);

    for (size_t len = 0; len <= out.len; len++) {
        struct cursor cursor = cursor_of(span_of(out.data, len));

        cursor_varint(&cursor);
        cursor_sized(&cursor);
        cursor_fixed(&cursor, 4);
        cursor_varint(&cursor);
        assert_int_equal(cursor.failed, len < out.len);
    }
    buffer_fini(&out);
}

static void failure_sticks_and_gives_zero(void **state)
{
    struct cursor cursor = CURSOR_OF("\x01\x02\x03");

    (void)state;
    assert_int_equal(cursor_take(&cursor, SIZE_MAX).len, 0);
    assert_int_equal(cursor_varint(&cursor), 0);
    assert_int_equal(cursor_fixed(&cursor, 1), 0);
    assert_true(cursor.failed);
}

static void numbers_that_do_not_fit_fail(void **state)
{
    struct cursor bit_65 = CURSOR_OF("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02");
    struct cursor eleven_bytes = CURSOR_OF("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x00");
    struct cursor bits_32_then_33 = CURSOR_OF("\xff\xff\xff\xff\x0f\x80\x80\x80\x80\x10");

    (void)state;
    assert_int_equal(cursor_varint(&bit_65), 0);
    assert_int_equal(cursor_varint(&eleven_bytes), 0);
    assert_int_equal(cursor_varint32(&bits_32_then_33), UINT32_MAX);
    assert_int_equal(cursor_varint32(&bits_32_then_33), 0);
    assert_true(bit_65.failed && eleven_bytes.failed && bits_32_then_33.failed);
}

static void a_count_must_fit_in_what_follows(void **state)
{
    struct cursor fits = CURSOR_OF("\x02wxyz");
    struct cursor too_many = CURSOR_OF("\x02xyz");

    (void)state;
    assert_int_equal(cursor_count(&fits, 2), 2);
    assert_int_equal(cursor_count(&too_many, 2), 0);
    assert_true(!fits.failed && too_many.failed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reading_undoes_writing),       cmocka_unit_test(encodings_are_the_documented_ones),
        cmocka_unit_test(every_truncation_fails),       cmocka_unit_test(failure_sticks_and_gives_zero),
        cmocka_unit_test(numbers_that_do_not_fit_fail), cmocka_unit_test(a_count_must_fit_in_what_follows),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
