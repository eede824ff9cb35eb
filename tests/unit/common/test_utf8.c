#include "common/utf8.h"
#include "tests/unit/unit.h"

/* Also in more bytes than the code point needs. */
static struct span encode(uint32_t code, size_t len, uint8_t bytes[4])
{
    static const uint8_t lead_of_len[] = {0, 0, 0xc0, 0xe0, 0xf0};

    for (size_t i = len - 1; i > 0; i--, code >>= 6)
        bytes[i] = 0x80 | (code & 0x3f);
    bytes[0] = (uint8_t)(lead_of_len[len] | code);
    return span_of(bytes, len);
}

static void only_the_shortest_form_of_a_scalar_value_is_valid(void **state)
{
    (void)state;
    for (uint32_t code = 0; code < 0x200000; code++) {
        size_t shortest = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
        bool scalar = code < 0xd800 || (code > 0xdfff && code <= 0x10ffff);
        uint8_t bytes[4];

        for (size_t len = shortest; len <= 4; len++)
            assert_int_equal(utf8_character_len(encode(code, len, bytes)), scalar && len == shortest ? len : 0);
    }
}

static void broken_sequences_are_invalid(void **state)
{
    (void)state;
    assert_true(utf8_is_valid((struct span){0}));
    assert_true(utf8_is_valid(span_of_text("aé€😀")));
    assert_false(utf8_is_valid(span_of("a😀", 4)));
    assert_false(utf8_is_valid(span_of_text("a\x80")));
    assert_false(utf8_is_valid(span_of_text("\xe2\x82z")));
    assert_false(utf8_is_valid(span_of_text("\xff")));
}

static void a_prefix_ends_between_characters(void **state)
{
    static const size_t len_within[] = {0, 1, 1, 3, 3, 3, 6, 6, 6, 6, 10, 10};

    (void)state;
    for (size_t max_bytes = 0; max_bytes < 12; max_bytes++)
        assert_int_equal(utf8_prefix(span_of_text("aé€😀"), max_bytes).len, len_within[max_bytes]);
}

static void a_prefix_of_invalid_text_is_not_emptied(void **state)
{
    uint8_t bytes[100];

    (void)state;
    memset(bytes, 0x80, sizeof bytes);
    assert_in_range(utf8_prefix(span_of(bytes, sizeof bytes), 50).len, 47, 50);
}

static void printable_text_has_no_controls_or_line_breaks(void **state)
{
    struct buffer out = {0};

    (void)state;
    utf8_put_printable(&out, span_of_text("é€ \n|\x1b[0m|\x7f|\xc2\x9b|\xe2\x80\xa8|\xff"));
    assert_string_equal(buffer_text(&out), "é€ �|�[0m|�|�|�|�");
    buffer_fini(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_shortest_form_of_a_scalar_value_is_valid),
        cmocka_unit_test(broken_sequences_are_invalid),
        cmocka_unit_test(a_prefix_ends_between_characters),
        cmocka_unit_test(a_prefix_of_invalid_text_is_not_emptied),
        cmocka_unit_test(printable_text_has_no_controls_or_line_breaks),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
