#include "server/api/deletion.h"

#include "common/json.h"
#include "common/log.h"
#include "server/api/routes.h"
#include "server/http/http.h"

struct deletion_job {
    struct writer_job job;
    struct call *call;
    struct store_deletion deletion;
    bool failed;
    void (*done)(void *context);
    void *context;
};

/* A query may ignore what it does not know. Here, a misspelt or empty limit would delete more than was meant. */
static bool check_parameters(struct call *call)
{
    for (size_t at = 0; at < call->parameters.len;) {
        const char *name = (const char *)call->parameters.data + at;
        const char *value = strchr(name, '\0') + 1;

        if (strcmp(name, "query") != 0 && strcmp(name, "type") != 0)
            error_set(&call->err, ERROR_INVALID,
                      "whole series are deleted, over all time, so only query and type can be given");
        else if (http_find_parameter(&call->parameters, name, 1))
            error_set(&call->err, ERROR_INVALID, "it is given more than once");
        else if (strcmp(name, "type") == 0 && !*value)
            error_set(&call->err, ERROR_INVALID, "it is empty; leave it out to delete every type");

        if (call->err.code != ERROR_NONE)
            return call_reject(call, name);
        at += strlen(name) + strlen(value) + 2;
    }
    return true;
}

bool route_delete(struct call *call)
{
    /* A deletion that has begun is finished, however long it takes. */
    call->deadline.at_ms = 0;

    if (!check_parameters(call) || !call_parse_query(call))
        return false;
    if (call->selector.matchers.count > 0)
        return true;

    error_set(&call->err, ERROR_INVALID,
              "say what to delete, as in {service=\"api\"}; {service=~\".+\"} is everything");
    return call_reject(call, "query");
}

static enum job_progress run_step(struct writer_job *job, struct store *store)
{
    struct deletion_job *d = (struct deletion_job *)job;

    d->failed = !store_delete_step(store, &d->deletion, clock_wall_us(), &d->call->err);
    return d->failed || d->deletion.done ? JOB_DONE : JOB_AGAIN;
}

static void finish(struct writer_job *job)
{
    struct deletion_job *d = (struct deletion_job *)job;
    struct call *call = d->call;

    if (d->deletion.series > 0)
        log_info("deleted the series of %s", call_text(call, "query"));

    if (d->failed) {
        if (d->deletion.series > 0)
            error_prefix(&call->err, "only the oldest days are deleted so far, so repeat the request");
        if (call->err.code == ERROR_INVALID)
            call_reject(call, "query");
        call_answer_error(call);
    } else {
        json_begin_object(&call->body, NULL);
        json_integer(&call->body, "deleted_series", d->deletion.series);
        json_end_object(&call->body);
    }
    d->done(d->context);
    free(d);
}

void deletion_start(struct call *call, void (*done)(void *context), void *context)
{
    struct deletion_job *d = memory_new(1, sizeof *d);

    *d = (struct deletion_job){
        .job = {.run = run_step, .done = finish, .exclusive = true},
        .call = call,
        .deletion = {.selector = &call->selector, .type = call->query.type},
        .done = done,
        .context = context,
    };
    writer_submit(call->context->writer, &d->job);
}
