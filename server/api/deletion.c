#include "server/api/deletion.h"

#include "common/json.h"
#include "common/log.h"
#include "server/api/routes.h"

struct deletion_job {
    struct writer_job job;
    struct call *call;
    struct store_deletion deletion;
    bool failed;
    void (*done)(void *context);
    void *context;
};

bool route_delete(struct call *call)
{
    static const char *const narrowing[] = {"from", "until", "exact", "transform"};

    for (size_t i = 0; i < COUNT_OF(narrowing); i++) {
        if (call_text(call, narrowing[i])) {
            error_set(&call->err, ERROR_INVALID, "whole series are deleted, over all time, so this cannot be given");
            return call_reject(call, narrowing[i]);
        }
    }
    if (!call_parse_query(call))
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
