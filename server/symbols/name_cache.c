#include "server/symbols/name_cache.h"

#include <pthread.h>

#include "common/arena.h"
#include "common/hash.h"
#include "common/memory.h"

/* The functions of a few large C++ services. */
#define TEXT_BYTES (4 * MIB)
#define ENTRIES_MAX 32768

struct entry {
    struct span symbol;
    struct span name;
};

static struct {
    pthread_mutex_t lock;
    ARRAY(struct entry) entries;
    struct hash_index index;
    struct arena text;
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER, .text.limit_bytes = SIZE_MAX};

bool name_cache_find(struct span symbol, struct buffer *out)
{
    uint64_t hash = hash_bytes(symbol, 0);
    bool found = false;
    uint32_t id;

    pthread_mutex_lock(&cache.lock);
    struct hash_probe probe = hash_index_probe(&cache.index, hash);
    while (!found && hash_index_next(&cache.index, &probe, &id))
        found = span_equal(cache.entries.items[id].symbol, symbol);
    if (found)
        buffer_put(out, cache.entries.items[id].name);
    pthread_mutex_unlock(&cache.lock);
    return found;
}

static struct span keep(struct span text)
{
    return span_of(arena_copy_text(&cache.text, text), text.len);
}

void name_cache_add(struct span symbol, struct span name)
{
    pthread_mutex_lock(&cache.lock);
    if (cache.text.used_bytes > TEXT_BYTES || cache.entries.count == ENTRIES_MAX) {
        cache.entries.count = 0;
        hash_index_fini(&cache.index);
        arena_fini(&cache.text);
    }

    hash_index_add(&cache.index, hash_bytes(symbol, 0), (uint32_t)cache.entries.count);
    *array_push(&cache.entries) = (struct entry){keep(symbol), keep(name)};
    pthread_mutex_unlock(&cache.lock);
}
