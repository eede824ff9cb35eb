#include "server/api/call.h"

#include "common/json.h"
#include "common/quantity.h"
#include "server/http/http.h"

#define DEFAULT_RANGE_US (3600 * US_PER_SECOND)
/* Each damaged file that a query meets costs it one try. */
#define TRIES_MAX 64

struct call *call_new(const struct api_context *context, struct span parameters)
{
    struct call *call = memory_new(1, sizeof *call);

    call->context = context;
    call->deadline.at_ms = clock_monotonic_ms() + context->query_timeout_us / US_PER_MS;
    call->bad_position = -1;
    buffer_put(&call->parameters, parameters);
    return call;
}

void call_free(struct call *call)
{
    if (!call)
        return;
    selector_fini(&call->query.selector);
    buffer_fini(&call->parameters);
    buffer_fini(&call->body);
    free(call->path_argument);
    free(call);
}

static const char *describe_error(const struct call *call, int *status)
{
    static const struct {
        int status;
        const char *code;
    } answers[] = {
        [ERROR_NONE] = {500, "internal"},         [ERROR_INVALID] = {400, "bad_request"},
        [ERROR_NOT_FOUND] = {404, "not_found"},   [ERROR_DENIED] = {500, "storage_error"},
        [ERROR_LIMIT] = {422, "too_large"},       [ERROR_UNAVAILABLE] = {503, "unavailable"},
        [ERROR_IO] = {500, "storage_error"},      [ERROR_CORRUPT] = {500, "storage_error"},
        [ERROR_VERSION] = {500, "storage_error"}, [ERROR_CANCELLED] = {503, "deadline_exceeded"},
    };

    *status = call->bad_parameter ? 400 : answers[call->err.code].status;
    return call->bad_parameter ? "bad_parameter" : answers[call->err.code].code;
}

void call_answer_error(struct call *call)
{
    struct buffer *out = &call->body;

    buffer_fini(out);
    call->content_type = "application/json";
    call->file_name = NULL;

    json_begin_object(out, NULL);
    json_begin_object(out, "error");
    json_text(out, "code", describe_error(call, &call->status));
    json_text(out, "message", call->err.message);
    if (call->bad_parameter)
        json_text(out, "parameter", call->bad_parameter);
    if (call->bad_position >= 0)
        json_integer(out, "position", call->bad_position);
    json_end_object(out);
    json_end_object(out);
}

void call_run(struct call *call, call_handler *handler)
{
    bool ok;
    int tries = 0;

    do {
        call->status = 200;
        call->content_type = "application/json";
        call->body.len = 0;
        ok = deadline_check(&call->deadline, &call->err) && handler(call);
    } while (!ok && call->err.code == ERROR_CORRUPT && ++tries < TRIES_MAX);

    if (!ok)
        call_answer_error(call);
}

const char *call_text(const struct call *call, const char *name)
{
    const char *text = http_find_parameter(&call->parameters, name, 0);

    return text && *text ? text : NULL;
}

bool call_reject(struct call *call, const char *name)
{
    call->bad_parameter = name;
    return error_prefix(&call->err, "%s", name);
}

bool call_integer(struct call *call, const char *name, int64_t min, int64_t max, int64_t *value)
{
    const char *text = call_text(call, name);

    return !text || quantity_parse_integer(text, min, max, value, &call->err) || call_reject(call, name);
}

bool call_choice(struct call *call, const char *name, const char *const *choices, int *value)
{
    const char *text = call_text(call, name);
    struct buffer list = {0};

    if (!text)
        return true;
    for (int i = 0; choices[i]; i++) {
        if (strcmp(text, choices[i]) == 0) {
            *value = i;
            return true;
        }
    }

    for (int i = 0; choices[i]; i++)
        buffer_printf(&list, "%s%s", i ? ", " : "", choices[i]);
    error_set(&call->err, ERROR_INVALID, "\"%.64s\" is not one of %s", text, buffer_text(&list));
    buffer_fini(&list);
    return call_reject(call, name);
}

bool call_switch(struct call *call, const char *name, bool *value)
{
    static const char *const words[] = {"false", "true", "0", "1", NULL};
    int index = *value;

    if (!call_choice(call, name, words, &index))
        return false;
    *value = index % 2;
    return true;
}

static bool parse_time(struct call *call, const char *name, int64_t now_us, int64_t *time_us)
{
    const char *text = call_text(call, name);

    return !text || timestamp_parse(text, now_us, time_us, &call->err) || call_reject(call, name);
}

static bool parse_range(struct call *call)
{
    struct query *query = &call->query;
    int64_t now_us = clock_wall_us();

    query->until_us = now_us;
    if (!parse_time(call, "until", now_us, &query->until_us))
        return false;
    query->from_us = MAX(query->until_us - DEFAULT_RANGE_US, 0);
    if (!parse_time(call, "from", now_us, &query->from_us))
        return false;

    if (query->from_us > query->until_us) {
        error_set(&call->err, ERROR_INVALID, "%s is later than until, %s", timestamp_format(query->from_us).text,
                  timestamp_format(query->until_us).text);
        return call_reject(call, "from");
    }
    if (!query->exact) {
        query->from_us = timestamp_floor(query->from_us, SLOT_US);
        query->until_us = timestamp_ceil(query->until_us, SLOT_US);
    }
    return true;
}

/* Clients count in characters. */
static int64_t characters_before(const char *text, size_t offset)
{
    int64_t count = 0;

    for (size_t i = 0; i < offset; i++)
        count += (text[i] & 0xc0) != 0x80;
    return count;
}

bool call_parse_query(struct call *call)
{
    const char *selector = call_text(call, "query");
    size_t offset;

    selector_fini(&call->query.selector);
    call->query = (struct query){
        .store = call->context->store,
        .type = call_text(call, "type"),
        .deadline = &call->deadline,
        .memory_bytes = call->context->query_bytes,
    };

    if (selector && !selector_parse(&call->query.selector, selector, &offset, &call->err)) {
        call->bad_position = characters_before(selector, offset);
        error_prefix(&call->err, "at position %lld", (long long)call->bad_position);
        return call_reject(call, "query");
    }
    return call_switch(call, "exact", &call->query.exact) && parse_range(call);
}

bool call_read_failed(struct call *call)
{
    if (call->err.code == ERROR_INVALID)
        return call_reject(call, "query");
    if (call->err.code == ERROR_NOT_FOUND && !call->query.type)
        return call_reject(call, "type");
    return false;
}
