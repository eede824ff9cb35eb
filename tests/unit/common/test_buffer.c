#include "common/buffer.h"
#include "tests/unit/unit.h"

static void an_empty_buffer_is_usable(void **state)
{
    struct buffer buffer = {0};

    (void)state;
    buffer_put(&buffer, (struct span){0});
    buffer_consume(&buffer, 0);
    assert_string_equal(buffer_text(&buffer), "");
    assert_int_equal(buffer.len, 0);
    buffer_fini(&buffer);
    assert_null(buffer.data);
}

static void formatted_text_of_any_length_is_appended_whole(void **state)
{
    (void)state;
    for (int width = 1; width < 600; width++) {
        struct buffer buffer = {0};

        buffer_put_text(&buffer, "<");
        buffer_printf(&buffer, "%0*d", width, 7);
        assert_int_equal(buffer.len, 1 + width);
        assert_int_equal(strspn(buffer_text(&buffer) + 1, "0"), width - 1);
        assert_string_equal(buffer_text(&buffer) + width, "7");
        buffer_fini(&buffer);
    }
}

static void it_works_as_a_queue(void **state)
{
    struct random random = unit_random();
    struct buffer buffer = {0};
    uint8_t next_in = 0;
    uint8_t next_out = 0;

    (void)state;
    for (int round = 0; round < 1000; round++) {
        for (size_t count = random_below(&random, 300); count > 0; count--)
            buffer_put_byte(&buffer, next_in++);

        size_t len = random_below(&random, buffer.len + 1);
        const uint8_t *front = (const uint8_t *)buffer_text(&buffer);
        for (size_t i = 0; i < len; i++)
            assert_int_equal(front[i], next_out++);
        buffer_consume(&buffer, len);
    }
    assert_int_equal((uint8_t)(next_out + buffer.len), next_in);
    buffer_fini(&buffer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_buffer_is_usable),
        cmocka_unit_test(formatted_text_of_any_length_is_appended_whole),
        cmocka_unit_test(it_works_as_a_queue),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
