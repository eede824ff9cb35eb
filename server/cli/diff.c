/* `stackwell diff`. */
#include <stdio.h>

#include "common/log.h"
#include "server/cli/commands.h"
#include "server/cli/gate.h"
#include "server/cli/output.h"
#include "server/cli/question.h"
#include "server/cli/reading.h"
#include "server/cli/summary.h"
#include "server/cli/table.h"
#include "server/cli/text.h"

#define EXIT_REGRESSION 1

struct settings {
    const char *base_selector, *base_service, *base_from, *base_until;
    const char *normalization, *work, *base_work;
    const char *fail_over, *min_share;
    int64_t limit;
    bool wants_json;

    size_t regression_count; /* The result. */
};

static bool is_normalized_by(const cJSON *answer, const char *way)
{
    return strcmp(read_text(answer, "normalize"), way) == 0;
}

static struct number_text format_value(const cJSON *answer, double value)
{
    return is_normalized_by(answer, "share") ? format_share(value) : format_amount(value, read_text(answer, "unit"));
}

static const char *meaning_of_values(const cJSON *answer)
{
    if (is_normalized_by(answer, "share"))
        return "shares of each side's total";
    if (is_normalized_by(answer, "work"))
        return "costs of one piece of work";
    return read_flag(read_field(answer, "target"), "gauge") ? "averages over each range" : "costs of one second";
}

static void add_function(struct table *table, const cJSON *answer, const cJSON *function)
{
    struct number_text texts[3 * COST_KINDS];
    const char *numbers[COUNT_OF(texts)];

    for (enum cost_kind kind = COST_SELF; kind < COST_KINDS; kind++) {
        struct cost_change change = cost_change_of(answer, function, kind);
        struct number_text *three = &texts[3 * kind];

        three[0] = format_value(answer, change.base);
        three[1] = format_value(answer, change.target);
        snprintf(three[2].text, sizeof three[2].text, "%s%c", format_change(change.base, change.by).text,
                 change.is_significant ? '*' : ' ');
    }
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        numbers[i] = texts[i].text;
    table_add_row(table, numbers, read_text(function, "module"), read_text(function, "name"));
}

static void put_functions(struct buffer *out, const cJSON *answer, int64_t limit)
{
    const cJSON *function = read_first(answer, "functions");
    struct table table = {.number_count = 3 * COST_KINDS};

    table_add_row(&table, (const char *[]){"BASE", "SELF", "CHANGE ", "BASE", "TOTAL", "CHANGE "}, "MODULE",
                  "FUNCTION");
    for (int64_t shown = 0; function && shown < limit; shown++, function = function->next)
        add_function(&table, answer, function);

    buffer_put_byte(out, '\n');
    table_put(&table, output_width(), out);
    table_fini(&table);
}

static void put_answer(struct buffer *out, const cJSON *answer, int64_t limit)
{
    const cJSON *noise = read_field(answer, "noise");
    int64_t count = read_count(answer, "function_count");

    buffer_put_text(out, "Base:   ");
    summary_put(out, read_field(answer, "base"));
    summary_put_quality(out, "        ", read_field(answer, "base"));
    buffer_put_text(out, "Target: ");
    summary_put(out, read_field(answer, "target"));
    summary_put_quality(out, "        ", read_field(answer, "target"));
    summary_put_transforms(out, answer);
    if (count == 0)
        return;

    put_functions(out, answer, limit);
    buffer_printf(out, "\nValues are %s.\n", meaning_of_values(answer));
    if (read_flag(noise, "judged")) {
        buffer_printf(out, "* Beyond sampling noise: %s of %s functions.\n",
                      format_count(read_count(answer, "significant_count")).text, format_count(count).text);
    } else {
        buffer_put_text(out, "Noise is not judged: ");
        text_put(out, span_of_text(read_text(noise, "reason")));
        buffer_put_text(out, ".\n");
    }
    if (count > limit)
        buffer_printf(out, "The first %s are shown; --limit shows more.\n", format_count(limit).text);
}

/* Gives whether the function is a regression. */
static bool put_regression(struct buffer *out, const struct gate *gate, const cJSON *answer, const cJSON *function)
{
    const char *module = read_text(function, "module");
    bool has_failed = false;

    for (enum cost_kind kind = COST_SELF; kind < COST_KINDS; kind++) {
        struct cost_change change = cost_change_of(answer, function, kind);

        if (!gate_is_failed_by(gate, &change))
            continue;
        if (!has_failed) {
            buffer_put_text(out, "  ");
            text_put(out, span_of_text(read_text(function, "name")));
            buffer_put_text(out, *module ? " in " : "");
            text_put(out, span_of_text(module));
        }
        buffer_printf(out, "%s %s %s to %s (%s)", has_failed ? "," : ":", change.name,
                      format_value(answer, change.base).text, format_value(answer, change.target).text,
                      format_change(change.base, change.by).text);
        has_failed = true;
    }
    if (has_failed)
        buffer_put_byte(out, '\n');
    return has_failed;
}

/* Gives the number of regressions. */
static size_t put_verdict(struct buffer *out, const struct gate *gate, const cJSON *answer)
{
    struct buffer lines = {0};
    size_t count = 0;

    for (const cJSON *function = read_first(answer, "functions"); function; function = function->next)
        count += put_regression(&lines, gate, answer, function);

    if (count == 0)
        buffer_put_text(out, "Passed: no function");
    else
        buffer_printf(out, "Failed: %zu function%s", count, count == 1 ? "" : "s");
    buffer_printf(out, " grew by more than %g%%", gate->allowed * 100);
    if (gate->least_share > 0)
        buffer_printf(out, " and %g%% of the whole", gate->least_share * 100);
    buffer_printf(out, "%s%s\n%s",
                  gate->is_judged ? " and beyond sampling noise" : ", judged by size alone as the source has no counts",
                  count ? ":" : ".", buffer_text(&lines));
    buffer_fini(&lines);
    return count;
}

static bool parse_gate(const struct settings *settings, struct gate *gate, struct error *err)
{
    if (settings->min_share && !settings->fail_over)
        return error_set(err, ERROR_INVALID, "--min-share goes only with --fail-over");
    if (settings->fail_over && !gate_parse_percentage(settings->fail_over, &gate->allowed, err))
        return error_prefix(err, "--fail-over");
    if (settings->min_share && !gate_parse_percentage(settings->min_share, &gate->least_share, err))
        return error_prefix(err, "--min-share");
    return true;
}

static bool add_parameters(struct question *question, const struct settings *settings, struct error *err)
{
    parameter_list *parameters = &question->parameters;
    const char *way = settings->normalization;

    if ((settings->work || settings->base_work) && way && strcmp(way, "work") != 0)
        return error_set(err, ERROR_INVALID, "--work and --base-work go only with --normalize work");

    char *base = selector_of_base(question, settings->base_selector, settings->base_service);
    parameters_add(parameters, "base_query", base);
    parameters_add(parameters, "base_from", settings->base_from);
    parameters_add(parameters, "base_until", settings->base_until);
    parameters_add(parameters, "normalize", way);
    parameters_add(parameters, "work", settings->work);
    parameters_add(parameters, "base_work", settings->base_work);
    parameters_add_integer(parameters, "limit", settings->fail_over ? INT32_MAX : settings->limit);
    parameters_add(parameters, "max_nodes", settings->wants_json ? NULL : "1");
    free(base);
    return true;
}

static bool print_answer(struct settings *settings, struct gate *gate, const cJSON *answer, struct span body,
                         struct error *err)
{
    struct buffer out = {0};

    summary_log_warnings("base: ", read_field(answer, "base"));
    summary_log_warnings("target: ", read_field(answer, "target"));
    if (gate && !gate_prepare(gate, answer, err))
        return false;

    if (!settings->wants_json) {
        put_answer(&out, answer, settings->limit);
        buffer_put_text(&out, gate ? "\n" : "");
    }
    if (gate)
        settings->regression_count = put_verdict(&out, gate, answer);

    bool ok = output_write(NULL, settings->wants_json ? body : buffer_span(&out), err);
    if (settings->wants_json)
        fputs(buffer_text(&out), stderr);
    buffer_fini(&out);
    return ok;
}

static bool run(struct question *question, void *context, struct error *err)
{
    struct settings *settings = context;
    struct buffer body = {0};
    struct gate gate = {0};

    if (!parse_gate(settings, &gate, err) || !add_parameters(question, settings, err))
        return false;

    cJSON *answer = client_get_json(&question->client, "diff", &question->parameters, "functions", &body, err);
    bool ok = answer && print_answer(settings, settings->fail_over ? &gate : NULL, answer, buffer_span(&body), err);

    cJSON_Delete(answer);
    buffer_fini(&body);
    return ok;
}

int command_diff(int argc, char **argv)
{
    struct settings settings = {0};
    const struct option_spec specs[] = {
        {"base-query", 0, OPTION_TEXT, &settings.base_selector, "SELECTOR", .help = "The base's (default: --query)"},
        {"base-service", 0, OPTION_TEXT, &settings.base_service, "NAME", .help = "The base's (default: --service)"},
        {"base-from", 0, OPTION_TEXT, &settings.base_from, "TIME", .help = "Where the base's range starts"},
        {"base-until", 0, OPTION_TEXT, &settings.base_until, "TIME", .help = "Where it ends"},
        {"normalize", 0, OPTION_TEXT, &settings.normalization, "share|rate|work",
         .help = "Compare shares, costs of a second, or of a piece of work (default: share)"},
        {"work", 0, OPTION_TEXT, &settings.work, "N", .help = "The target's pieces of work, such as requests served"},
        {"base-work", 0, OPTION_TEXT, &settings.base_work, "N", .help = "The base's"},
        {"fail-over", 0, OPTION_TEXT, &settings.fail_over, "PERCENT",
         .help = "Exit with 1 if a function's cost grew by more, and beyond noise"},
        {"min-share", 0, OPTION_TEXT, &settings.min_share, "PERCENT",
         .help = "But not for growth of at most this much of the base's whole cost"},
        {"limit", 'n', OPTION_INTEGER, &settings.limit, "N", "20", 1, INT32_MAX, "How many functions to show"},
        {"json", 0, OPTION_SWITCH, &settings.wants_json, .help = "Print the server's answer as it is"},
    };
    const struct question_command command = {
        .usage = "Usage: stackwell diff [OPTION]...\n\n"
                 "Compares a target with a base, function by function. The base is another selector over the\n"
                 "same range, or else the same selector over the period before.\n"
                 "Status: 0, or 1 for a regression under --fail-over, 2 for a wrong command line, 3 for other errors.",
        .specs = specs,
        .spec_count = COUNT_OF(specs),
        .settings = &settings,
        .run = run,
    };
    int status = question_run(&command, argc, argv);

    return status == EXIT_SUCCESS && settings.regression_count > 0 ? EXIT_REGRESSION : status;
}
