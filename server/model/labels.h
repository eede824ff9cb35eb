/* Labels packed into one span: each name and value with its length before it. */
#pragma once

#include "schema/batch.h"

void labels_pack(struct buffer *packed, struct label label);
/* Steps through them, from `cursor_of(packed)`. */
bool labels_next(struct cursor *packed, struct label *label);
/* Empty if there is no such label. */
struct span labels_find(struct span packed, struct span name);

void labels_put_json(struct buffer *out, const char *key, struct span packed);
/* False unless `json` is an object of strings. */
bool labels_pack_json(struct buffer *packed, struct span json);

/* Whether a name is one of those that describe a sample's thread: pid, tid, thread, process. */
bool labels_is_of_thread(struct span name);
