/* Two queries compared. */
#include "common/json.h"
#include "server/api/routes.h"
#include "server/api/tree_answer.h"
#include "server/query/diff.h"

static const char *const normalizations[] = {
    [NORMALIZE_SHARE] = "share", [NORMALIZE_RATE] = "rate", [NORMALIZE_WORK] = "work", NULL};
static const char *const side_names[] = {[SIDE_BASE] = "base", [SIDE_TARGET] = "target"};

struct diff_call {
    struct selector base_selector;
    struct query base;
    struct diff_request request;
    struct view_request view;
    struct pattern *search;
    int64_t limit;
};

static bool parse_base(struct call *call, struct diff_call *d)
{
    bool has_selector = call_text(call, "base_query");

    d->base = has_selector ? call->query : query_period_before(&call->query);
    if (has_selector)
        d->base.selector = &d->base_selector;
    if (!call_parse_selector(call, "base_query", &d->base_selector))
        return false;

    /* Given only its start, the base is as long as the target. */
    const char *from = call_text(call, "base_from");
    int64_t from_us;
    if (from && !call_text(call, "base_until") && timestamp_parse(from, call->now_us, &from_us, &call->err))
        d->base.until_us =
            (d->base.exact ? from_us : timestamp_floor(from_us, SLOT_US)) + call->query.until_us - call->query.from_us;
    return call_parse_range(call, "base_from", "base_until", &d->base);
}

static bool parse_work(struct call *call, const char *name, double *work)
{
    const char *text = call_text(call, name);
    char *end = NULL;

    *work = text ? strtod(text, &end) : 0;
    if (end && !*end && *work >= 1e-18 && *work <= 1e18)
        return true;
    error_set(&call->err, ERROR_INVALID, "normalize=work needs a positive number here, such as the requests served");
    return call_reject(call, name);
}

static bool parse_normalization(struct call *call, struct diff_request *request)
{
    bool gives_work = call_text(call, "work") || call_text(call, "base_work");
    int normalization = gives_work ? NORMALIZE_WORK : NORMALIZE_SHARE;

    if (!call_choice(call, "normalize", normalizations, &normalization))
        return false;
    request->normalization = normalization;
    return normalization != NORMALIZE_WORK || (parse_work(call, "work", &request->work[SIDE_TARGET]) &&
                                               parse_work(call, "base_work", &request->work[SIDE_BASE]));
}

static void put_function(struct buffer *out, const struct diff *diff, const struct function_change *function)
{
    json_begin_object(out, NULL);
    answer_put_frame(out, function->costs[SIDE_BASE].frame);
    for (enum side side = SIDE_BASE; side < SIDES; side++) {
        json_begin_object(out, side_names[side]);
        answer_put_cost(out, &diff->profiles[side].summary, &function->costs[side]);
        json_end_object(out);
    }
    json_number(out, "self_change", function->self.by);
    json_number(out, "total_change", function->total.by);
    json_bool(out, "self_significant", function->self.is_significant);
    json_bool(out, "total_significant", function->total.is_significant);
    json_end_object(out);
}

static void put_head(struct buffer *out, const struct diff *diff, const struct diff_request *request)
{
    const struct profile_type *type = &diff->profiles[SIDE_TARGET].summary.type;

    if (!type->unit[0])
        type = &diff->profiles[SIDE_BASE].summary.type;
    json_text(out, "type", type->name);
    json_text(out, "unit", type->unit);
    json_text(out, "normalize", normalizations[request->normalization]);
    answer_put_transforms(out, request->queries[SIDE_TARGET]->transforms, &diff->frames);

    for (enum side side = SIDE_BASE; side < SIDES; side++) {
        json_begin_object(out, side_names[side]);
        answer_put_profile(out, request->queries[side], &diff->profiles[side]);
        json_number(out, "scale", diff->scales[side]);
        json_end_object(out);
    }

    json_begin_object(out, "noise");
    json_bool(out, "judged", !diff->unjudged);
    if (diff->unjudged)
        json_text(out, "reason", diff->unjudged);
    json_number(out, "alpha", DIFF_ALPHA);
    json_integer(out, "tests", diff->test_count);
    json_end_object(out);
}

static bool put_side_sums(struct call *call, const char *self_key, const char *total_key, const struct tree_view *view,
                          const struct profile *profile)
{
    struct buffer *out = &call->body;
    struct view_sums *sums = memory_new(view->nodes.count, sizeof *sums);
    bool ok = tree_view_project(view, &profile->tree, sums, &call->deadline, &call->err);

    json_begin_array(out, self_key);
    for (size_t i = 0; i < view->nodes.count; i++)
        answer_put_weight(out, NULL, &profile->summary, sums[i].self.weight);
    json_end_array(out);

    json_begin_array(out, total_key);
    for (size_t i = 0; i < view->nodes.count; i++)
        answer_put_weight(out, NULL, &profile->summary, sums[i].total.weight);
    json_end_array(out);
    free(sums);
    return ok;
}

static bool put_tree(struct call *call, const struct diff *diff, const struct view_request *request)
{
    struct call_tree merged;
    struct tree_view view;

    diff_merge_trees(diff, &merged);
    bool ok = tree_view_build(&view, &merged, request, &call->deadline, &call->err);
    call_tree_fini(&merged);

    ok = ok && answer_begin_nodes(call, &view, &diff->frames, NULL) &&
         put_side_sums(call, "self", "total", &view, &diff->profiles[SIDE_TARGET]) &&
         put_side_sums(call, "base_self", "base_total", &view, &diff->profiles[SIDE_BASE]);
    json_end_object(&call->body);
    tree_view_fini(&view);
    return ok;
}

/* Noise has been judged over all functions by now, so a search cannot make a change significant. */
static bool keep_matches(struct call *call, struct diff *diff, struct pattern *pattern)
{
    size_t kept = 0;

    pattern_set_deadline(pattern, &call->deadline);
    diff->significant_count = 0;
    for (size_t i = 0; i < diff->functions.count; i++) {
        const struct function_change *function = &diff->functions.items[i];

        if (pattern_matches(pattern, function->costs[SIDE_BASE].frame->name)) {
            diff->significant_count += function->self.is_significant || function->total.is_significant;
            diff->functions.items[kept++] = *function;
        }
        if (!pattern_check(pattern, &call->err))
            return call->err.code == ERROR_INVALID && call_reject(call, "search");
        if (!deadline_check(&call->deadline, &call->err))
            return false;
    }
    diff->functions.count = kept;
    return true;
}

static bool answer_diff(struct call *call, const struct diff_call *d)
{
    struct buffer *out = &call->body;
    enum side failed_side;
    struct diff diff;
    bool was_read = diff_read(&diff, &d->request, &failed_side, &call->err);
    bool ok = was_read && (!d->search || keep_matches(call, &diff, d->search));

    if (ok) {
        json_begin_object(out, NULL);
        put_head(out, &diff, &d->request);
        json_integer(out, "function_count", diff.functions.count);
        json_integer(out, "significant_count", diff.significant_count);
        json_begin_array(out, "functions");
        for (size_t i = 0; i < MIN(diff.functions.count, (size_t)d->limit) && call_has_room(call); i++)
            put_function(out, &diff, &diff.functions.items[i]);
        json_end_array(out);
        ok = put_tree(call, &diff, &d->view);
        json_end_object(out);
    } else if (!was_read && failed_side == SIDE_BASE && call->err.code == ERROR_INVALID &&
               call_text(call, "base_query")) {
        call_reject(call, "base_query");
    } else if (!was_read) {
        call_read_failed(call);
    }
    diff_fini(&diff);
    return ok;
}

bool route_diff(struct call *call)
{
    struct diff_call d = {
        .request = {.queries = {[SIDE_BASE] = &d.base, [SIDE_TARGET] = &call->query}, .now_us = call->now_us},
        .view.max_nodes = DEFAULT_MAX_NODES,
        .limit = DEFAULT_FUNCTIONS,
    };
    bool ok = call_parse_query(call) && parse_base(call, &d) && parse_normalization(call, &d.request) &&
              call_parse_view(call, &d.view) && call_integer(call, "limit", 1, INT32_MAX, &d.limit) &&
              call_parse_search(call, &d.search) && answer_diff(call, &d);

    pattern_free(d.search);
    selector_fini(&d.base_selector);
    array_fini(&d.view.to_root);
    return ok;
}
