#include "common/memory.h"
#include "server/cli/gate.h"
#include "tests/unit/unit.h"

static void only_percentages_are_taken(void **state)
{
    static const char *const wrong[] = {"", "%", "-5%", "5%%", "nan", "inf", "1e3", "0x10", "1.2.3", " 5", "."};
    double part;
    struct error err;

    (void)state;
    assert_ok(gate_parse_percentage("2.5%", &part, &err), &err);
    assert_true(part == 0.025);
    assert_ok(gate_parse_percentage("50", &part, &err), &err);
    assert_true(part == 0.5);
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(gate_parse_percentage(wrong[i], &part, &err));
}

static bool fails(bool is_judged, double base, double target, bool is_significant)
{
    struct cost_change change = {"self", base, target, target - base, is_significant};

    return gate_is_failed_by(&(struct gate){.allowed = 0.05, .is_judged = is_judged}, &change);
}

static void growth_has_to_be_large_and_beyond_noise(void **state)
{
    (void)state;
    assert_true(fails(true, 0.2, 0.211, true));
    assert_true(fails(true, 0, 0.001, true));
    assert_false(fails(true, 1, 1.05, true));
    assert_false(fails(true, 0.2, 0.4, false));
    assert_false(fails(true, 0.2, 0.1, true));
}

static void without_counts_size_alone_decides(void **state)
{
    (void)state;
    assert_true(fails(false, 0.2, 0.211, false));
    assert_false(fails(false, 0.2, 0.209, false));
    assert_false(fails(false, 0, 0, false));
}

static void an_answer_without_sides_cannot_pass(void **state)
{
    cJSON *answer = cJSON_Parse("{\"functions\": [], \"base\": 7}");
    struct gate gate;
    struct error err;

    (void)state;
    assert_false(gate_prepare(&gate, answer, &err));
    assert_contains(err.message, "the base has no samples");
    cJSON_Delete(answer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_percentages_are_taken),
        cmocka_unit_test(growth_has_to_be_large_and_beyond_noise),
        cmocka_unit_test(without_counts_size_alone_decides),
        cmocka_unit_test(an_answer_without_sides_cannot_pass),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
