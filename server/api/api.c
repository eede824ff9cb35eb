#include "server/api/api.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/queue.h>

#include "common/hash.h"
#include "common/log.h"
#include "server/api/assets.h"
#include "server/api/deletion.h"
#include "server/api/live.h"
#include "server/api/routes.h"

#define RUNNING_MAX (API_CONCURRENT_QUERIES - 1)
#define WAITING_MAX 512

struct exchange {
    struct api *api;
    struct http_request *request;
    const struct route *route;
    struct call *call;
    uv_work_t work;
    STAILQ_ENTRY(exchange) in_waiting;
};

struct api {
    uv_loop_t *loop;
    const struct api_context *context;
    struct live *live;
    STAILQ_HEAD(, exchange) waiting;
    size_t waiting_count;
    size_t running_count;
};

struct api *api_open(uv_loop_t *loop, const struct api_context *context)
{
    struct api *api = memory_new(1, sizeof *api);

    api->loop = loop;
    api->context = context;
    api->live = live_open(loop, context);
    STAILQ_INIT(&api->waiting);
    return api;
}

void api_close(struct api *api)
{
    live_close(api->live);
}

void api_free(struct api *api)
{
    if (api)
        live_free(api->live);
    free(api);
}

void api_note_data(void *api, struct span service)
{
    live_note_data(((struct api *)api)->live, service);
}

static void respond(void *context)
{
    struct exchange *exchange = context;
    struct call *call = exchange->call;

    if (call->status == 500)
        log_error("%s: %s", exchange->route->path, call->err.message);
    if (call->file_name) {
        char *disposition = memory_format("attachment; filename=\"%s\"", call->file_name);

        http_add_header(exchange->request, "Content-Disposition", disposition);
        free(disposition);
    }
    http_add_header(exchange->request, "Cache-Control", "no-store");
    http_respond(exchange->request, call->status, call->content_type, &call->body);
    call_free(call);
    free(exchange);
}

static void run_on_worker(uv_work_t *work)
{
    struct exchange *exchange = work->data;

    call_run(exchange->call, exchange->route->handler);
}

static void start_waiting(struct api *api);

static void finish_on_loop(uv_work_t *work, int status)
{
    struct exchange *exchange = work->data;
    struct api *api = exchange->api;

    (void)status;
    api->running_count--;
    respond(exchange);
    start_waiting(api);
}

static void start_waiting(struct api *api)
{
    while (api->running_count < RUNNING_MAX && !STAILQ_EMPTY(&api->waiting)) {
        struct exchange *exchange = STAILQ_FIRST(&api->waiting);

        STAILQ_REMOVE_HEAD(&api->waiting, in_waiting);
        api->waiting_count--;
        api->running_count++;
        exchange->work.data = exchange;
        uv_queue_work(api->loop, &exchange->work, run_on_worker, finish_on_loop);
    }
}

static void cancel(void *call)
{
    ((struct call *)call)->deadline.cancelled = true;
}

static void queue_for_worker(struct api *api, struct exchange *exchange)
{
    if (api->waiting_count == WAITING_MAX) {
        error_set(&exchange->call->err, ERROR_UNAVAILABLE, "%d queries are waiting already; try again", WAITING_MAX);
        call_answer_error(exchange->call);
        respond(exchange);
        return;
    }

    http_on_abandon(exchange->request, cancel, exchange->call);
    STAILQ_INSERT_TAIL(&api->waiting, exchange, in_waiting);
    api->waiting_count++;
    start_waiting(api);
}

static void follow_route(struct api *api, struct http_request *request, const struct route *route, struct span argument)
{
    if (route->kind == ROUTE_LIVE) {
        if (http_wants_websocket(request))
            live_add_viewer(api->live, request, route->handler);
        else
            http_respond_error(request, 426, "upgrade_required", "this route is a WebSocket");
        return;
    }

    struct exchange *exchange = memory_new(1, sizeof *exchange);
    *exchange = (struct exchange){.api = api, .request = request, .route = route};
    exchange->call = call_new(api->context, http_parameters(request));
    if (argument.len > 0)
        exchange->call->path_argument = memory_format("%.*s", SPAN_FORMAT(argument));

    if (route->kind == ROUTE_WORKER) {
        queue_for_worker(api, exchange);
        return;
    }

    call_run(exchange->call, route->handler);
    if (route->kind == ROUTE_DELETE && exchange->call->status == 200)
        deletion_start(exchange->call, respond, exchange);
    else
        respond(exchange);
}

static void serve_asset(struct http_request *request, const struct asset *asset)
{
    struct span bytes = span_of(asset->begin, (size_t)(asset->end - asset->begin));
    const char *known = http_header(request, "If-None-Match");
    struct buffer body = {0};
    char tag[24];

    snprintf(tag, sizeof tag, "\"%016" PRIx64 "\"", hash_bytes(bytes, 0));
    http_add_header(request, "ETag", tag);
    http_add_header(request, "Cache-Control", "no-cache");

    bool is_known = known && strstr(known, tag);
    if (!is_known)
        buffer_put(&body, bytes);
    http_respond(request, is_known ? 304 : 200, asset->content_type, &body);
}

void api_handle(struct http_request *request, void *api)
{
    const char *path = http_path(request);
    const struct asset *asset = asset_find(path);
    struct buffer allowed = {0};
    struct span argument;

    if (asset && strcmp(http_method(request), "GET") == 0) {
        serve_asset(request, asset);
        return;
    }
    if (asset)
        buffer_put_text(&allowed, "GET");

    for (const struct route *route = routes; route < routes + route_count; route++) {
        if (!route_matches(route, path, &argument))
            continue;
        if (strcmp(route->method, http_method(request)) == 0) {
            buffer_fini(&allowed);
            follow_route(api, request, route, argument);
            return;
        }
        buffer_printf(&allowed, "%s%s", allowed.len ? ", " : "", route->method);
    }

    if (allowed.len == 0) {
        http_respond_error(request, 404, "not_found", "there is no such route");
        return;
    }
    http_add_header(request, "Allow", buffer_text(&allowed));
    http_respond_error(request, 405, "method_not_allowed", "this route does not take that method");
    buffer_fini(&allowed);
}
