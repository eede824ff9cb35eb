#include "collector/config.h"

#include <stdio.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/quantity.h"
#include "common/utf8.h"

/* Each sample has the kernel copy up to 64 KB, which beyond this is a large part of the target's time. */
#define MAX_HZ 10000
#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

static const char usage[] =
    "Usage: stackwell-collector [OPTIONS] -- COMMAND [ARGUMENT]...\n"
    "       stackwell-collector [OPTIONS] --pid PID [--pid PID]...\n\n"
    "Samples the stacks of a program and its descendants, and sends them to a Stackwell server.";

/* What is typed, where it is not yet what is needed. */
struct typed {
    const char *server;
    const char *service;
    const char *profile;
    struct option_list pids;
    int64_t buffer_bytes;
    int64_t spool_bytes;
};

static bool check_target(const struct options *options, const struct typed *typed, struct error *err)
{
    if (options->operands.count > 0)
        return error_set(err, ERROR_INVALID, "unexpected \"%.64s\"; put -- before a command",
                         options->operands.items[0]);
    if (options->command && !options->command[0])
        return error_set(err, ERROR_INVALID, "a command must follow --");
    if (options->command && typed->pids.count > 0)
        return error_set(err, ERROR_INVALID, "give either --pid or -- COMMAND, not both");
    if (!options->command && typed->pids.count == 0)
        return error_set(err, ERROR_INVALID, "nothing to profile: give --pid PID or -- COMMAND; see --help");
    return true;
}

static bool check_profiles(const char *list, struct error *err)
{
    for (const char *next = list; next;) {
        struct span name = span_of(next, strcspn(next, ","));

        if (!span_is(name, "cpu"))
            return error_set(err, ERROR_INVALID, "--profile: \"%.*s\" is not available; the only profile is cpu",
                             SPAN_FORMAT(name));
        next = next[name.len] ? next + name.len + 1 : NULL;
    }
    return true;
}

static bool add_pid(struct config *config, const char *text, struct error *err)
{
    int64_t id;

    if (!quantity_parse_integer(text, 1, INT32_MAX, &id, err))
        return error_prefix(err, "--pid");

    uint32_t pid = procfs_process_of((uint32_t)id);
    if (pid == 0)
        return error_set(err, ERROR_NOT_FOUND, "no process has pid %u", (uint32_t)id);

    for (size_t i = 0; i < config->pids.count; i++) {
        if (config->pids.items[i] == pid)
            return true;
    }
    *array_push(&config->pids) = pid;
    return true;
}

static bool has_label(const struct config *config, struct span name)
{
    for (size_t i = 0; i < config->labels.count; i++) {
        if (span_equal(config->labels.items[i].name, name))
            return true;
    }
    return false;
}

static bool add_label(struct config *config, struct label label, struct error *err)
{
    if (has_label(config, label.name))
        return error_set(err, ERROR_INVALID, "label \"%.*s\" is given twice", SPAN_FORMAT(label.name));
    if (config->labels.count == LABELS_MAX)
        return error_set(err, ERROR_INVALID, "there are more than %d labels", LABELS_MAX);
    *array_push(&config->labels) = label;
    return batch_check_label(label, err);
}

static int compare_labels(const void *a, const void *b)
{
    return span_compare(((const struct label *)a)->name, ((const struct label *)b)->name);
}

static bool set_labels(struct config *config, struct error *err)
{
    struct label host = {span_of_text("host"), span_of_text(config->host)};

    for (size_t i = 0; i < config->label_texts.count; i++) {
        const char *text = config->label_texts.items[i];
        const char *equals = strchr(text, '=');

        if (!equals)
            return error_set(err, ERROR_INVALID, "--label: \"%.64s\" is not NAME=VALUE", text);
        if (!add_label(config, (struct label){span_of(text, (size_t)(equals - text)), span_of_text(equals + 1)}, err))
            return error_prefix(err, "--label");
    }
    if (!has_label(config, host.name) && !add_label(config, host, err))
        return error_prefix(err, "the host's name");

    array_sort(&config->labels, compare_labels);
    return true;
}

static bool set_service(struct config *config, const char *given, struct error *err)
{
    char process[TASK_NAME_BYTES] = "";
    struct buffer name = {0};

    if (given) {
        buffer_put_text(&config->service, given);
        return batch_check_text("--service", buffer_span(&config->service), SERVICE_MAX_BYTES, err);
    }

    if (config->pids.count > 0)
        procfs_read_name(config->pids.items[0], config->pids.items[0], process);

    const char *found = config->command ? basename(config->command[0]) : process;
    utf8_put_printable(&name, span_of_text(*found ? found : "unknown"));
    buffer_put(&config->service, utf8_prefix(buffer_span(&name), SERVICE_MAX_BYTES));
    buffer_fini(&name);
    return true;
}

static bool set_debug_dirs(struct config *config, struct error *err)
{
    for (size_t i = 0; i < config->debug_dirs.count; i++) {
        if (access(config->debug_dirs.items[i], X_OK) != 0) {
            error_format_errno(err, "--debug-dir %s", config->debug_dirs.items[i]);
            err->code = ERROR_INVALID;
            return false;
        }
    }
    *array_push(&config->debug_dirs) = memory_copy_text(SYSTEM_DEBUG_DIR);
    return true;
}

static bool settle(struct config *config, const struct typed *typed, struct error *err)
{
    if (gethostname(config->host, sizeof config->host) != 0 || !*config->host)
        snprintf(config->host, sizeof config->host, "localhost");
    config->uplink.host = config->host;
    config->uplink.buffer_bytes = (size_t)typed->buffer_bytes;
    config->uplink.spool_bytes = (size_t)typed->spool_bytes;

    if (!address_parse(typed->server, &config->uplink.server, err))
        return error_prefix(err, "--server");
    if (!check_profiles(typed->profile, err) || !set_labels(config, err) || !set_debug_dirs(config, err))
        return false;

    for (size_t i = 0; i < typed->pids.count; i++) {
        if (!add_pid(config, typed->pids.items[i], err))
            return false;
    }
    return set_service(config, typed->service, err);
}

static struct option_list move_list(struct option_list *list)
{
    struct option_list moved = *list;

    *list = (struct option_list){0};
    return moved;
}

enum options_outcome config_parse(struct config *config, int argc, char **argv, struct error *err)
{
    struct typed typed = {0};
    struct option_list labels = {0}, debug_dirs = {0};
    const struct option_spec specs[] = {
        {"pid", 'p', OPTION_LIST, &typed.pids, "PID",
         .help = "a running process, with its descendants; can be repeated"},
        {"server", 0, OPTION_TEXT, &typed.server, "HOST:PORT", "127.0.0.1:4041", .help = "the server's ingest address"},
        {"token", 0, OPTION_TEXT, &config->uplink.token, "TOKEN", .help = "an ingest token, if the server needs one"},
        {"service", 0, OPTION_TEXT, &typed.service, "NAME",
         .help = "the name to file samples under (default: the program's)"},
        {"label", 0, OPTION_LIST, &labels, "NAME=VALUE",
         .help = "a label for all samples, beside host; can be repeated"},
        {"profile", 0, OPTION_TEXT, &typed.profile, "LIST", "cpu", .help = "what to measure"},
        {"hz", 0, OPTION_INTEGER, &config->hz, "N", "99", 1, MAX_HZ, "samples for each second of CPU time"},
        {"duration", 0, OPTION_DURATION, &config->duration_us, "SECONDS", .min = US_PER_MS,
         .help = "stop sampling after this long"},
        {"debug-dir", 0, OPTION_LIST, &debug_dirs, "DIR",
         .help = "debug files, before " SYSTEM_DEBUG_DIR "; can be repeated"},
        {"buffer", 0, OPTION_BYTES, &typed.buffer_bytes, "SIZE", "8M", 64 * KIB,
         .help = "memory for samples while the server is away"},
        {"spool", 0, OPTION_TEXT, &config->uplink.spool_dir, "DIR", .help = "keep such samples on disk too"},
        {"spool-size", 0, OPTION_BYTES, &typed.spool_bytes, "SIZE", "256M", MIB,
         .help = "the most that the spool takes"},
    };
    struct options options = {.usage = usage, .specs = specs, .spec_count = COUNT_OF(specs)};

    *config = (struct config){0};
    enum options_outcome outcome = options_parse(&options, argc, argv, err);

    config->command = options.command;
    config->label_texts = move_list(&labels);
    config->debug_dirs = move_list(&debug_dirs);
    if (outcome == OPTIONS_RUN && !(check_target(&options, &typed, err) && settle(config, &typed, err)))
        outcome = OPTIONS_FAILED;

    options_fini(&options);
    return outcome;
}

static void free_list(struct option_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    array_fini(list);
}

void config_fini(struct config *config)
{
    array_fini(&config->pids);
    array_fini(&config->labels);
    buffer_fini(&config->service);
    free_list(&config->debug_dirs);
    free_list(&config->label_texts);
}
