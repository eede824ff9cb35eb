/* Numbers texts from 0 in the order in which they come, within a memory limit. */
#pragma once

#include "common/arena.h"
#include "common/hash.h"
#include "common/memory.h"

struct groups {
    ARRAY(struct span) keys; /* Each is also terminated. */
    struct hash_index index;
    struct arena text;
    size_t bytes_each;
};

/* `bytes_each` is what the caller keeps for each group, which counts against the limit too. */
void groups_init(struct groups *groups, size_t limit_bytes, size_t bytes_each);
void groups_fini(struct groups *groups);
bool groups_find(const struct groups *groups, struct span key, uint32_t *number);
/* False if the key is new and there is no room. */
bool groups_add(struct groups *groups, struct span key, uint32_t *number);
