#include "server/formats/folded.h"

#include "common/utf8.h"

/* The format has no escapes, so a semicolon in a name, as in Rust's `[u8; 4]`, becomes a colon. */
static void push_name(struct buffer *path, struct span name)
{
    size_t begin = path->len;

    utf8_put_printable(path, name);
    for (size_t i = begin; i < path->len; i++) {
        if (path->data[i] == ';')
            path->data[i] = ':';
    }
    buffer_put_byte(path, ';');
}

static void pop_name(struct buffer *path)
{
    do
        path->len--;
    while (path->len > 0 && path->data[path->len - 1] != ';');
}

static void put_line(struct buffer *out, struct span stack, weight_t weight)
{
    if (weight == 0)
        return;
    buffer_put(out, stack);
    buffer_put_byte(out, ' ');
    weight_put(out, weight);
    buffer_put_byte(out, '\n');
}

bool folded_write(const struct profile *profile, const bool *wanted, size_t max_bytes, struct buffer *out,
                  struct error *err)
{
    const struct call_tree *tree = &profile->tree;
    struct buffer path = {0};
    size_t wanted_on_path = 0;
    bool fits = true;

    buffer_reserve(&path, 0);
    if (!wanted)
        put_line(out, span_of_text("[no stack]"), summary_weight(&profile->summary, tree->nodes.items[0].self.weight));

    for (struct call_walk walk = {0}; fits && call_tree_walk(tree, &walk);) {
        bool is_wanted = !wanted || wanted[tree->nodes.items[walk.node].frame];

        if (walk.is_leaving) {
            wanted_on_path -= is_wanted;
            pop_name(&path);
            continue;
        }
        push_name(&path, call_tree_frame(tree, walk.node)->name);
        wanted_on_path += is_wanted;
        if (wanted_on_path > 0)
            put_line(out, span_of(path.data, path.len - 1),
                     summary_weight(&profile->summary, tree->nodes.items[walk.node].self.weight));
        fits = out->len + path.len <= max_bytes;
    }

    buffer_fini(&path);
    return fits ||
           error_set(err, ERROR_LIMIT, "the export is larger than %zu MB; narrow the query, or raise --max-memory",
                     max_bytes / MIB);
}
