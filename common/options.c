#include "common/options.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/quantity.h"
#include "common/span.h"

static void list_fini(struct option_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    array_fini(list);
}

static bool check_bounds(const struct option_spec *spec, int64_t scale, const char *unit, struct error *err)
{
    int64_t value = *(int64_t *)spec->value;

    if (value < spec->min)
        return error_set(err, ERROR_INVALID, "must be at least %g%s", (double)spec->min / (double)scale, unit);
    if (spec->max && value > spec->max)
        return error_set(err, ERROR_INVALID, "must be at most %g%s", (double)spec->max / (double)scale, unit);
    return true;
}

static bool parse_switch(const char *text, bool *value, struct error *err)
{
    *value = strcmp(text, "1") == 0 || strcmp(text, "true") == 0;
    if (*value || strcmp(text, "0") == 0 || strcmp(text, "false") == 0)
        return true;
    return error_set(err, ERROR_INVALID, "\"%.64s\" is not true, false, 1 or 0", text);
}

static bool assign(const struct option_spec *spec, const char *text, struct error *err)
{
    switch (spec->kind) {
    case OPTION_SWITCH:
        return parse_switch(text, spec->value, err);
    case OPTION_TEXT:
        *(const char **)spec->value = text;
        return true;
    case OPTION_INTEGER:
        return quantity_parse_integer(text, spec->min, spec->max ? spec->max : INT64_MAX, spec->value, err);
    case OPTION_BYTES:
        return quantity_parse_bytes(text, spec->value, err) && check_bounds(spec, MIB, "M", err);
    case OPTION_DURATION:
        return quantity_parse_duration(text, spec->value, err) && check_bounds(spec, US_PER_SECOND, "s", err);
    case OPTION_LIST:
        *array_push((struct option_list *)spec->value) = memory_copy_text(text);
        return true;
    }
    return true;
}

static bool assign_unflagged(const struct option_spec *spec, struct error *err)
{
    char variable[64];

    snprintf(variable, sizeof variable, "STACKWELL_%s", spec->name);
    for (char *c = variable; *c; c++)
        *c = *c == '-' ? '_' : (char)toupper((unsigned char)*c);

    const char *text = getenv(variable);
    if (!text || !*text)
        text = spec->fallback;
    if (!text)
        return true;
    if (spec->kind != OPTION_LIST)
        return assign(spec, text, err) || error_prefix(err, "%s", variable);

    while (*text) {
        int len = (int)strcspn(text, ",");

        *array_push((struct option_list *)spec->value) = memory_format("%.*s", len, text);
        text += len + (text[len] == ',');
    }
    return true;
}

static void print_help(const struct options *options)
{
    printf("%s\n\nOptions, each also a STACKWELL_* variable:\n", options->usage);
    for (size_t i = 0; i < options->spec_count; i++) {
        const struct option_spec *spec = &options->specs[i];
        char letter[] = {'-', spec->letter, ',', ' ', '\0'};
        char flag[64];

        snprintf(flag, sizeof flag, "%s--%s %s", spec->letter ? letter : "", spec->name,
                 spec->placeholder ? spec->placeholder : "");
        printf("  %-28s %s", flag, spec->help);
        if (spec->fallback)
            printf(" (default: %s)", spec->fallback);
        putchar('\n');
    }
}

static const struct option_spec *find_spec(const struct options *options, struct span flag)
{
    for (size_t i = 0; i < options->spec_count; i++) {
        const struct option_spec *spec = &options->specs[i];
        bool is_long = span_starts_with(flag, "--") && span_is(span_of(flag.data + 2, flag.len - 2), spec->name);

        if (is_long || (flag.len == 2 && flag.data[1] == (uint8_t)spec->letter))
            return spec;
    }
    return NULL;
}

/* Takes the flag at argv[*at], and its value. */
static bool take_flag(const struct options *options, int argc, char **argv, int *at, bool *flagged, struct error *err)
{
    const char *word = argv[*at];
    struct span flag = span_of(word, strcspn(word, "="));
    const struct option_spec *spec = find_spec(options, flag);
    const char *text = "true";

    if (!spec)
        return error_set(err, ERROR_INVALID, "unknown option %.*s; see --help", SPAN_FORMAT(flag));

    if (word[flag.len] == '=') {
        text = word + flag.len + 1;
    } else if (spec->kind != OPTION_SWITCH) {
        if (*at + 1 == argc || strcmp(argv[*at + 1], "--") == 0)
            return error_set(err, ERROR_INVALID, "--%s needs a value: %s", spec->name, spec->placeholder);
        text = argv[++*at];
    }

    flagged[spec - options->specs] = true;
    return assign(spec, text, err) || error_prefix(err, "--%s", spec->name);
}

enum options_outcome options_parse(struct options *options, int argc, char **argv, struct error *err)
{
    bool *flagged = memory_new(options->spec_count, sizeof *flagged);
    enum options_outcome outcome = OPTIONS_RUN;

    for (int at = 1; at < argc && outcome == OPTIONS_RUN && !options->command; at++) {
        const char *word = argv[at];

        if (strcmp(word, "--") == 0) {
            options->command = argv + at + 1;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            print_help(options);
            outcome = OPTIONS_DONE;
        } else if (strcmp(word, "--version") == 0) {
            puts(STACKWELL_VERSION);
            outcome = OPTIONS_DONE;
        } else if (word[0] != '-' || word[1] == '\0') {
            *array_push(&options->operands) = memory_copy_text(word);
        } else if (!take_flag(options, argc, argv, &at, flagged, err)) {
            outcome = OPTIONS_FAILED;
        }
    }

    for (size_t i = 0; i < options->spec_count && outcome == OPTIONS_RUN; i++) {
        if (!flagged[i] && !assign_unflagged(&options->specs[i], err))
            outcome = OPTIONS_FAILED;
    }
    free(flagged);
    return outcome;
}

void options_fini(struct options *options)
{
    list_fini(&options->operands);
    for (size_t i = 0; i < options->spec_count; i++) {
        if (options->specs[i].kind == OPTION_LIST)
            list_fini(options->specs[i].value);
    }
}
