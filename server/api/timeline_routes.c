/* Answers that follow a query over time. */
#include "common/json.h"
#include "common/quantity.h"
#include "server/api/answer.h"
#include "server/api/routes.h"
#include "server/query/timeline.h"

static bool parse_step(struct call *call, int64_t *step_us)
{
    const char *text = call_text(call, "step");

    *step_us = timeline_choose_step_us(&call->query);
    if (!text)
        return true;
    if (!quantity_parse_duration(text, step_us, &call->err))
        return call_reject(call, "step");

    if (*step_us > 0 && (call->query.exact || *step_us % SLOT_US == 0))
        return true;
    error_set(&call->err, ERROR_INVALID, "it has to be a positive multiple of %d seconds, unless exact=true",
              SLOT_SECONDS);
    return call_reject(call, "step");
}

static void put_timeline(struct buffer *out, const struct query *query, const struct timeline *timeline)
{
    json_begin_object(out, NULL);
    answer_put_summary(out, query, &timeline->summary);
    answer_put_warnings(out, query, &timeline->summary.notes, false);
    answer_put_seconds(out, "start", timeline->start_us);
    answer_put_seconds(out, "step", timeline->step_us);

    json_begin_array(out, "values");
    for (size_t i = 0; i < timeline->step_count; i++)
        weight_put_json(out, NULL, timeline_weight(timeline, i, timeline->steps[i].weight));
    json_end_array(out);
    json_end_object(out);
}

bool route_timeline(struct call *call)
{
    struct timeline timeline;
    int64_t step_us;

    if (!call_parse_query(call) || !parse_step(call, &step_us))
        return false;

    bool ok = timeline_read(&timeline, &call->query, step_us, &call->err);
    if (ok)
        put_timeline(&call->body, &call->query, &timeline);
    timeline_fini(&timeline);
    return ok || (call->err.code == ERROR_LIMIT ? call_reject(call, "step") : call_read_failed(call));
}
