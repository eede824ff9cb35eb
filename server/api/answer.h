/* The fields that answers share. Each function adds to the open JSON object. */
#pragma once

#include "server/query/profile.h"

/* Unix seconds, with decimals only where needed. */
void answer_put_seconds(struct buffer *out, const char *key, int64_t time_us);
void answer_put_range(struct buffer *out, const struct query *query, const struct store_notes *notes);
void answer_put_weight(struct buffer *out, const char *key, const struct summary *summary, weight_t sum);

/* The type, the range and the total. */
void answer_put_summary(struct buffer *out, const struct query *query, const struct summary *summary);
/* The summary, the quality and the warnings. */
void answer_put_profile(struct buffer *out, const struct query *query, const struct profile *profile);
void answer_put_frame(struct buffer *out, const struct frame *frame);

/* `outgrew_memory` says that the query left something out for lack of it. */
void answer_put_warnings(struct buffer *out, const struct query *query, const struct store_notes *notes,
                         bool outgrew_memory);
