/* Answers made of a query's call tree. */
#include "common/json.h"
#include "server/api/answer.h"
#include "server/api/routes.h"
#include "server/formats/folded.h"
#include "server/query/functions.h"

#define DEFAULT_MAX_NODES 8192
#define MAX_NODES_LIMIT 262144
#define DEFAULT_FUNCTIONS 100

static bool read_profile(struct call *call, struct profile *profile)
{
    if (!call_parse_query(call))
        return false;
    if (profile_read(profile, &call->query, &call->err))
        return true;
    profile_fini(profile);
    return call_read_failed(call);
}

/* Lists the frames that the shown nodes use, and gives each one's place in that list, plus one. */
static uint32_t *put_frames(struct buffer *out, const struct call_tree *tree, const struct shown_nodes *shown)
{
    uint32_t *places = memory_new(tree->frames->all.count, sizeof *places);
    uint32_t count = 0;

    json_begin_array(out, "frames");
    for (size_t i = 1; i < shown->count; i++) {
        uint32_t frame = tree->nodes.items[shown->items[i].node].frame;

        if (places[frame] == 0) {
            places[frame] = ++count;
            json_begin_object(out, NULL);
            answer_put_frame(out, &tree->frames->all.items[frame]);
            json_end_object(out);
        }
    }
    json_end_array(out);
    return places;
}

static void put_nodes(struct buffer *out, const struct profile *profile, const struct shown_nodes *shown,
                      const uint32_t *frame_places)
{
    const struct call_node *nodes = profile->tree.nodes.items;

    json_begin_object(out, "nodes");
    json_begin_array(out, "parent");
    for (size_t i = 0; i < shown->count; i++)
        json_integer(out, NULL, shown->items[i].parent);
    json_end_array(out);

    json_begin_array(out, "frame");
    for (size_t i = 0; i < shown->count; i++)
        json_integer(out, NULL, i ? (int64_t)frame_places[nodes[shown->items[i].node].frame] - 1 : -1);
    json_end_array(out);

    json_begin_array(out, "self");
    for (size_t i = 0; i < shown->count; i++)
        answer_put_weight(out, NULL, &profile->summary, nodes[shown->items[i].node].self.weight);
    json_end_array(out);

    json_begin_array(out, "total");
    for (size_t i = 0; i < shown->count; i++)
        answer_put_weight(out, NULL, &profile->summary, nodes[shown->items[i].node].total.weight);
    json_end_array(out);

    json_begin_array(out, "samples");
    for (size_t i = 0; i < shown->count; i++)
        json_integer(out, NULL, nodes[shown->items[i].node].total.count);
    json_end_array(out);
    json_end_object(out);
}

bool route_tree(struct call *call)
{
    struct buffer *out = &call->body;
    struct shown_nodes shown = {0};
    int64_t max_nodes = DEFAULT_MAX_NODES;
    struct profile profile;

    if (!call_integer(call, "max_nodes", 1, MAX_NODES_LIMIT, &max_nodes) || !read_profile(call, &profile))
        return false;
    call_tree_cut(&profile.tree, 0, (size_t)max_nodes, &shown);

    json_begin_object(out, NULL);
    answer_put_profile(out, &call->query, &profile);
    json_integer(out, "node_count", profile.tree.nodes.count);
    uint32_t *frame_places = put_frames(out, &profile.tree, &shown);
    put_nodes(out, &profile, &shown, frame_places);
    json_end_object(out);

    free(frame_places);
    array_fini(&shown);
    profile_fini(&profile);
    return true;
}

static void put_function(struct buffer *out, const struct summary *summary, const struct function_cost *cost)
{
    json_begin_object(out, NULL);
    answer_put_frame(out, cost->frame);
    answer_put_weight(out, "self", summary, cost->self.weight);
    answer_put_weight(out, "total", summary, cost->total.weight);
    json_integer(out, "self_samples", cost->self.count);
    json_integer(out, "total_samples", cost->total.count);
    json_end_object(out);
}

bool route_top(struct call *call)
{
    static const char *const orders[] = {[BY_SELF] = "self", [BY_TOTAL] = "total", NULL};
    struct buffer *out = &call->body;
    int64_t limit = DEFAULT_FUNCTIONS;
    int order = BY_SELF;
    struct profile profile;

    if (!call_integer(call, "limit", 1, INT32_MAX, &limit) || !call_choice(call, "sort", orders, &order) ||
        !read_profile(call, &profile))
        return false;

    struct function_cost *costs = functions_measure(&profile.tree);
    size_t count = functions_rank(costs, profile.frames.all.count, order);

    json_begin_object(out, NULL);
    answer_put_profile(out, &call->query, &profile);
    json_integer(out, "function_count", count);
    json_begin_array(out, "functions");
    for (size_t i = 0; i < MIN(count, (size_t)limit); i++)
        put_function(out, &profile.summary, &costs[i]);
    json_end_array(out);
    json_end_object(out);

    free(costs);
    profile_fini(&profile);
    return true;
}

bool route_export(struct call *call)
{
    static const char *const formats[] = {"folded", NULL};
    struct profile profile;
    int format = 0;

    if (!call_choice(call, "format", formats, &format) || !read_profile(call, &profile))
        return false;

    call->content_type = "text/plain; charset=utf-8";
    call->file_name = "profile.folded";
    bool ok = folded_write(&profile, call->query.memory_bytes / 2, &call->body, &call->err);
    profile_fini(&profile);
    return ok;
}
