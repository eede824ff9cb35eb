#include "common/clock.h"
#include "common/options.h"
#include "tests/unit/unit.h"

#define WORDS(...) ((char *[]){"program", __VA_ARGS__, NULL})

struct command_line {
    bool loud;
    const char *name;
    int64_t count;
    int64_t size_bytes;
    int64_t wait_us;
    struct option_list tags;

    struct option_spec specs[6];
    struct options options;
    struct error err;
};

static int setup(void **state)
{
    struct command_line *line = memory_new(1, sizeof *line);

    *line = (struct command_line){
        .specs =
            {
                {.name = "loud", .kind = OPTION_SWITCH, .value = &line->loud},
                {.name = "name", .letter = 'n', .kind = OPTION_TEXT, .value = &line->name, .placeholder = "NAME"},
                {.name = "count", .kind = OPTION_INTEGER, .value = &line->count, .fallback = "3", .min = 1, .max = 9},
                {.name = "max-size", .kind = OPTION_BYTES, .value = &line->size_bytes, .fallback = "2M", .min = MIB},
                {.name = "wait", .kind = OPTION_DURATION, .value = &line->wait_us, .max = 60 * US_PER_SECOND},
                {.name = "tag", .kind = OPTION_LIST, .value = &line->tags},
            },
        .options = {.specs = line->specs, .spec_count = COUNT_OF(line->specs)},
    };
    *state = line;
    return clearenv();
}

static int teardown(void **state)
{
    struct command_line *line = *state;

    options_fini(&line->options);
    free(line);
    return 0;
}

static enum options_outcome parse(struct command_line *line, char **words)
{
    int count = 0;

    while (words[count])
        count++;
    return options_parse(&line->options, count, words, &line->err);
}

static void expect_failure(struct command_line *line, char **words, const char *message)
{
    assert_int_equal(parse(line, words), OPTIONS_FAILED);
    assert_contains(line->err.message, message);
}

static void every_kind_of_flag_is_read(void **state)
{
    struct command_line *line = *state;

    assert_int_equal(parse(line, WORDS("--loud", "-n", "-x", "--count=9", "--max-size", "1G", "--wait", "1m", "--tag",
                                       "a=1,2", "--tag=b=3")),
                     OPTIONS_RUN);
    assert_true(line->loud);
    assert_string_equal(line->name, "-x");
    assert_int_equal(line->count, 9);
    assert_int_equal(line->size_bytes, GIB);
    assert_int_equal(line->wait_us, 60 * US_PER_SECOND);
    assert_int_equal(line->tags.count, 2);
    assert_string_equal(line->tags.items[0], "a=1,2");
    assert_string_equal(line->tags.items[1], "b=3");
}

static void a_flag_beats_a_variable_which_beats_the_fallback(void **state)
{
    struct command_line *line = *state;

    setenv("STACKWELL_LOUD", "true", 1);
    setenv("STACKWELL_MAX_SIZE", "5M", 1);
    setenv("STACKWELL_COUNT", "", 1);
    setenv("STACKWELL_TAG", "a,b", 1);
    assert_int_equal(parse(line, WORDS("--loud=false")), OPTIONS_RUN);
    assert_false(line->loud);
    assert_int_equal(line->size_bytes, 5 * MIB);
    assert_int_equal(line->count, 3);
    assert_null(line->name);
    assert_int_equal(line->tags.count, 2);
    assert_string_equal(line->tags.items[1], "b");
}

static void words_after_two_dashes_are_left_alone(void **state)
{
    struct command_line *line = *state;
    char **words = WORDS("file", "--loud", "-", "--", "make", "--help", "--");

    assert_int_equal(parse(line, words), OPTIONS_RUN);
    assert_int_equal(line->options.operands.count, 2);
    assert_string_equal(line->options.operands.items[0], "file");
    assert_string_equal(line->options.operands.items[1], "-");
    assert_ptr_equal(line->options.command, words + 5);
}

static void errors_name_the_flag_or_variable(void **state)
{
    struct command_line *line = *state;

    expect_failure(line, WORDS("--lou=1"), "unknown option --lou;");
    expect_failure(line, WORDS("-z"), "unknown option -z;");
    expect_failure(line, WORDS("--name"), "--name needs a value: NAME");
    expect_failure(line, WORDS("-n", "--", "make"), "--name needs a value");
    expect_failure(line, WORDS("--loud=yes"), "--loud: \"yes\" is not true");
    expect_failure(line, WORDS("--count", "10"), "--count: \"10\" is not a whole number from 1 to 9");
    expect_failure(line, WORDS("--max-size", "1K"), "--max-size: must be at least 1M");
    expect_failure(line, WORDS("--wait", "2m"), "--wait: must be at most 60s");

    setenv("STACKWELL_MAX_SIZE", "big", 1);
    expect_failure(line, WORDS("--loud"), "STACKWELL_MAX_SIZE: \"big\"");
}

static void the_version_is_given_despite_a_bad_variable(void **state)
{
    setenv("STACKWELL_COUNT", "many", 1);
    assert_int_equal(parse(*state, WORDS("--version")), OPTIONS_DONE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_kind_of_flag_is_read, setup, teardown),
        cmocka_unit_test_setup_teardown(a_flag_beats_a_variable_which_beats_the_fallback, setup, teardown),
        cmocka_unit_test_setup_teardown(words_after_two_dashes_are_left_alone, setup, teardown),
        cmocka_unit_test_setup_teardown(errors_name_the_flag_or_variable, setup, teardown),
        cmocka_unit_test_setup_teardown(the_version_is_given_despite_a_bad_variable, setup, teardown),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
