/* Single samples, in order of time. */
#include "common/json.h"
#include "server/api/answer.h"
#include "server/api/routes.h"
#include "server/query/sequence.h"

#define DEFAULT_EVENTS 10000
#define EVENTS_LIMIT 100000

static void put_stacks(struct call *call, const struct call_tree *tree)
{
    struct buffer *out = &call->body;
    struct frame_list list = answer_begin_frames(out, tree->frames, NULL);

    for (size_t id = 1; id < tree->nodes.count && call_has_room(call); id++)
        answer_list_frame(out, &list, tree->nodes.items[id].frame);
    json_end_array(out);

    json_begin_object(out, "nodes");
    json_begin_array(out, "parent");
    for (size_t id = 0; id < tree->nodes.count; id++)
        json_integer(out, NULL, id ? (int64_t)tree->nodes.items[id].parent : -1);
    json_end_array(out);

    json_begin_array(out, "frame");
    for (size_t id = 0; id < tree->nodes.count; id++)
        json_integer(out, NULL, id ? (int64_t)list.places[tree->nodes.items[id].frame] - 1 : -1);
    json_end_array(out);
    json_end_object(out);
    free(list.places);
}

static void put_events(struct buffer *out, const struct event *events, size_t count)
{
    json_begin_object(out, "events");
    json_begin_array(out, "time");
    for (size_t i = 0; i < count; i++)
        answer_put_seconds(out, NULL, events[i].time_us);
    json_end_array(out);

    json_begin_array(out, "node");
    for (size_t i = 0; i < count; i++)
        json_integer(out, NULL, events[i].node);
    json_end_array(out);

    json_begin_array(out, "weight");
    for (size_t i = 0; i < count; i++)
        weight_put_json(out, NULL, events[i].weight);
    json_end_array(out);

    json_begin_array(out, "pid");
    for (size_t i = 0; i < count; i++)
        json_integer(out, NULL, events[i].pid);
    json_end_array(out);

    json_begin_array(out, "tid");
    for (size_t i = 0; i < count; i++)
        json_integer(out, NULL, events[i].tid);
    json_end_array(out);
    json_end_object(out);
}

bool route_samples(struct call *call)
{
    struct buffer *out = &call->body;
    int64_t limit = DEFAULT_EVENTS;
    struct sequence sequence;

    if (!call_parse_exact_query(call) || !call_integer(call, "limit", 1, EVENTS_LIMIT, &limit))
        return false;

    bool ok = sequence_read(&sequence, &call->query, (size_t)limit, &call->err) || call_read_failed(call);
    if (ok) {
        json_begin_object(out, NULL);
        answer_put_summary(out, &call->query, &sequence.summary, &sequence.frames);
        json_bool(out, "is_cut", sequence.is_cut);
        put_stacks(call, &sequence.tree);
        put_events(out, sequence.events.items, sequence.events.count);
        json_end_object(out);
    }
    sequence_fini(&sequence);
    return ok && call_has_room(call);
}
