/* A query as a file. */
#include "common/json.h"
#include "server/api/assets.h"
#include "server/api/routes.h"
#include "server/api/tree_answer.h"
#include "server/formats/folded.h"

/* A report cannot fetch more when it is zoomed, so it starts with more. */
#define REPORT_MAX_NODES 50000
#define REPORT_FUNCTIONS 5000

enum format {
    FORMAT_FOLDED,
    FORMAT_HTML,
};

static bool write_folded(struct profile_call *read)
{
    struct call *call = read->call;

    call->content_type = "text/plain; charset=utf-8";
    call->file_name = "profile.folded";
    return folded_write(&read->profile, read->search.matches, query_answer_bytes(&call->query), &call->body,
                        &call->err);
}

static bool put_asset(struct call *call, const char *before, const char *name, const char *after)
{
    const struct asset *asset = asset_find(name);

    if (!asset)
        return error_set(&call->err, ERROR_IO, "this build lacks %s", name);
    buffer_put_text(&call->body, before);
    buffer_put(&call->body, span_of(asset->begin, (size_t)(asset->end - asset->begin)));
    buffer_put_text(&call->body, after);
    return true;
}

/* Names can stand inside the script element because the JSON writer escapes every `<`. */
static bool write_report(struct profile_call *read, size_t max_nodes)
{
    struct call *call = read->call;
    struct buffer *out = &call->body;

    call->content_type = "text/html; charset=utf-8";
    call->file_name = "profile.html";
    buffer_put_text(out, "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                         "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                         "<title>Stackwell report</title>\n<link rel=\"icon\" href=\"data:,\">\n");
    if (!put_asset(call, "<style>", "/report.css", "</style>\n"))
        return false;

    buffer_put_text(out, "<div id=\"app\"></div>\n<script type=\"application/json\" id=\"report-data\">{");
    json_text(out, "query", call_text(call, "query"));
    if (!answer_put_tree(read, "tree", &(struct view_request){.max_nodes = max_nodes}) ||
        !answer_put_tree(read, "inverted", &(struct view_request){.max_nodes = max_nodes, .inverted = true}) ||
        !answer_put_top(read, "top", BY_TOTAL, REPORT_FUNCTIONS))
        return false;
    return put_asset(call, "}</script>\n<script>", "/report.js", "</script>\n</html>\n");
}

bool route_export(struct call *call)
{
    static const char *const formats[] = {[FORMAT_FOLDED] = "folded", [FORMAT_HTML] = "html", NULL};
    size_t max_nodes = REPORT_MAX_NODES;
    int format = FORMAT_FOLDED;
    struct profile_call read;

    if (!call_choice(call, "format", formats, &format) || !call_parse_max_nodes(call, &max_nodes) ||
        !profile_call_read(&read, call))
        return false;

    bool ok = format == FORMAT_HTML ? write_report(&read, max_nodes) : write_folded(&read);
    profile_call_fini(&read);
    return ok;
}
