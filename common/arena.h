/* Memory for one request or one batch, released in one call. Its limit makes oversized input an ordinary error. */
#pragma once

#include "common/span.h"

struct arena_block;

struct arena {
    struct arena_block *newest;
    size_t used_bytes;
    size_t limit_bytes;
};

struct arena arena_with_limit(size_t limit_bytes);
/* Frees everything. The arena can be used again. */
void arena_fini(struct arena *arena);

/* Zeroed and aligned for any type, or NULL past the limit. */
void *arena_new(struct arena *arena, size_t count, size_t size);
/* A terminated copy, or NULL past the limit. */
char *arena_copy_text(struct arena *arena, struct span text);
