/* `stackwell top`. */
#include "server/cli/commands.h"
#include "server/cli/output.h"
#include "server/cli/question.h"
#include "server/cli/reading.h"
#include "server/cli/summary.h"
#include "server/cli/table.h"
#include "server/cli/text.h"

struct settings {
    int64_t limit;
    const char *sort;
    bool wants_json;
};

static void put_functions(struct buffer *out, const cJSON *answer)
{
    const char *unit = read_text(answer, "unit");
    double all = read_number(answer, "total");
    struct table table = {.number_count = 4};

    table_add_row(&table, (const char *[]){"SELF", "SELF%", "TOTAL", "TOTAL%"}, "MODULE", "FUNCTION");
    for (const cJSON *function = read_first(answer, "functions"); function; function = function->next) {
        double self = read_number(function, "self");
        double total = read_number(function, "total");

        table_add_row(&table,
                      (const char *[]){format_amount(self, unit).text, format_share(self / all).text,
                                       format_amount(total, unit).text, format_share(total / all).text},
                      read_text(function, "module"), read_text(function, "name"));
    }

    buffer_put_byte(out, '\n');
    table_put(&table, output_width(), out);
    table_fini(&table);
}

static void put_answer(struct buffer *out, const cJSON *answer, int64_t limit)
{
    const cJSON *search = read_field(answer, "search");
    int64_t count = read_count(answer, "function_count");
    double all = read_number(answer, "total");

    summary_put(out, answer);
    summary_put_transforms(out, answer);
    if (search && all > 0)
        buffer_printf(out, "Search: %s (%s) in stacks with a match\n",
                      format_amount(read_number(search, "total"), read_text(answer, "unit")).text,
                      format_share(read_number(search, "total") / all).text);
    summary_put_quality(out, "Quality: ", answer);

    if (count > 0)
        put_functions(out, answer);
    if (count > limit)
        buffer_printf(out, "\n%s of %s functions; --limit shows more.\n", format_count(limit).text,
                      format_count(count).text);
}

static bool run(struct question *question, void *context, struct error *err)
{
    const struct settings *settings = context;
    struct buffer body = {0};
    struct buffer out = {0};

    parameters_add_integer(&question->parameters, "limit", settings->limit);
    parameters_add(&question->parameters, "sort", settings->sort);

    cJSON *answer = client_get_json(&question->client, "top", &question->parameters, "functions", &body, err);
    if (answer && !settings->wants_json)
        put_answer(&out, answer, settings->limit);

    bool ok = answer && output_write(NULL, buffer_span(settings->wants_json ? &body : &out), err);
    if (ok && !settings->wants_json) {
        summary_log_warnings("", answer);
        summary_log_if_empty(answer);
    }
    cJSON_Delete(answer);
    buffer_fini(&out);
    buffer_fini(&body);
    return ok;
}

int command_top(int argc, char **argv)
{
    struct settings settings = {0};
    const struct option_spec specs[] = {
        {"limit", 'n', OPTION_INTEGER, &settings.limit, "N", "20", 1, INT32_MAX, "How many functions to show"},
        {"sort", 0, OPTION_TEXT, &settings.sort, "self|total", "self", .help = "The cost to order them by"},
        {"json", 0, OPTION_SWITCH, &settings.wants_json, .help = "Print the server's answer as it is"},
    };
    const struct question_command command = {
        .usage = "Usage: stackwell top [OPTION]...\n\nLists the costliest functions.",
        .specs = specs,
        .spec_count = COUNT_OF(specs),
        .settings = &settings,
        .run = run,
    };

    return question_run(&command, argc, argv);
}
