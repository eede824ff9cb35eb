/* `stackwell export` and `stackwell report`: a query as a file. */
#include "server/cli/commands.h"
#include "server/cli/output.h"
#include "server/cli/question.h"
#include "server/cli/summary.h"

struct settings {
    const char *format;
    const char *path;
    int64_t max_nodes;
    bool wants_json;
};

static bool check_settings(const struct settings *settings, struct error *err)
{
    if (settings->wants_json && settings->format)
        return error_set(err, ERROR_INVALID, "give either --json or --format, not both");
    if (settings->path && !*settings->path)
        return error_set(err, ERROR_INVALID, "--output is empty");
    return true;
}

static bool export(struct question *question, void *context, struct error *err)
{
    const struct settings *settings = context;
    parameter_list *parameters = &question->parameters;
    struct buffer body = {0};

    if (!check_settings(settings, err))
        return false;

    /* A file has no place for warnings, so they come from the cheapest answer that has them. */
    cJSON *summary = client_get_json(&question->client, "timeline", parameters, "total", &body, err);
    body.len = 0;

    parameters_add(parameters, "format", settings->format);
    if (settings->max_nodes > 0)
        parameters_add_integer(parameters, "max_nodes", settings->max_nodes);

    bool ok = summary &&
              client_get(&question->client, settings->wants_json ? "tree" : "export", parameters, &body, err) &&
              output_write(settings->path, buffer_span(&body), err);
    if (ok) {
        summary_log_warnings("", summary);
        summary_log_if_empty(summary);
    }
    cJSON_Delete(summary);
    buffer_fini(&body);
    return ok;
}

static bool report(struct question *question, void *context, struct error *err)
{
    const struct settings *settings = context;

    if (!settings->path)
        return error_set(err, ERROR_INVALID, "say where the report goes: -o FILE.html, or -o - for standard output");
    return export(question, context, err);
}

int command_export(int argc, char **argv)
{
    struct settings settings = {0};
    const struct option_spec specs[] = {
        {"output", 'o', OPTION_TEXT, &settings.path, "FILE", .help = "Where to write (default: standard output)"},
        {"format", 0, OPTION_TEXT, &settings.format, "FORMAT", .help = "folded or html (default: folded)"},
        {"json", 0, OPTION_SWITCH, &settings.wants_json, .help = "Write the API's call tree instead"},
        {"max-nodes", 0, OPTION_INTEGER, &settings.max_nodes, "N", .min = 1,
         .help = "The size that a tree is cut to, for html and --json"},
    };
    const struct question_command command = {
        .usage = "Usage: stackwell export [OPTION]...\n\nWrites a profile for other tools.",
        .specs = specs,
        .spec_count = COUNT_OF(specs),
        .settings = &settings,
        .run = export,
    };

    return question_run(&command, argc, argv);
}

int command_report(int argc, char **argv)
{
    struct settings settings = {.format = "html"};
    const struct option_spec specs[] = {
        {"output", 'o', OPTION_TEXT, &settings.path, "FILE.html", .help = "Where to write"},
        {"max-nodes", 0, OPTION_INTEGER, &settings.max_nodes, "N", .min = 1,
         .help = "The size that its trees are cut to (default: 50000)"},
    };
    const struct question_command command = {
        .usage = "Usage: stackwell report -o FILE.html [OPTION]...\n\n"
                 "Writes a profile as one interactive page, which needs no server.",
        .specs = specs,
        .spec_count = COUNT_OF(specs),
        .settings = &settings,
        .run = report,
    };

    return question_run(&command, argc, argv);
}
