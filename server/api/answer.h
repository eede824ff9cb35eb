/* The fields that answers share. Each function adds to the open JSON object. */
#pragma once

#include "server/query/functions.h"
#include "server/query/profile.h"

/* Unix seconds, with decimals only where needed. */
void answer_put_seconds(struct buffer *out, const char *key, int64_t time_us);
void answer_put_range(struct buffer *out, const struct query *query, const struct store_notes *notes);
void answer_put_weight(struct buffer *out, const char *key, const struct summary *summary, weight_t sum);

/* The type, the range, the total, the warnings, and the transforms with their functions' names. */
void answer_put_summary(struct buffer *out, const struct query *query, const struct summary *summary,
                        const struct frames *frames);
/* The summary and the quality. */
void answer_put_profile(struct buffer *out, const struct query *query, const struct profile *profile);
void answer_put_frame(struct buffer *out, const struct frame *frame);

/* The frames that an answer has listed so far, for its nodes to name by their place. */
struct frame_list {
    const struct frames *frames;
    const bool *matches; /* By frame, or NULL. */
    uint32_t *places;    /* By frame, plus one. */
    uint32_t count;
};

/* Opens the array `frames`. Free the list's `places`. */
struct frame_list answer_begin_frames(struct buffer *out, const struct frames *frames, const bool *matches);
/* Unless it is there already. */
void answer_list_frame(struct buffer *out, struct frame_list *list, uint32_t frame);

/* Self and total, as weights and as counts. */
void answer_put_cost(struct buffer *out, const struct summary *summary, const struct function_cost *cost);
void answer_put_transforms(struct buffer *out, const struct transforms *transforms, const struct frames *frames);

/* `outgrew_memory` says that the query left something out for lack of it. */
void answer_put_warnings(struct buffer *out, const struct query *query, const struct store_notes *notes,
                         bool outgrew_memory);
