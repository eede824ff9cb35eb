/* Single samples in order of time: what a thread did, one stack after the other. */
#pragma once

#include "server/query/query.h"

struct event {
    int64_t time_us;
    weight_t weight;
    uint32_t node; /* Of the tree. */
    uint32_t pid;
    uint32_t tid;
};

struct sequence {
    struct summary summary; /* Of the whole range, however many events are kept. */
    ARRAY(struct event) events;
    bool is_cut;
    struct frames frames;
    struct call_tree tree; /* The events' stacks, without weights. */
};

/* Keeps the earliest `limit`. The query has to be `exact`. Call sequence_fini() whether it failed or not. */
bool sequence_read(struct sequence *sequence, const struct query *query, size_t limit, struct error *err);
void sequence_fini(struct sequence *sequence);
