#include "server/query/groups.h"

/* A key's span, its place in the index, and the spare room of both. */
#define BOOKKEEPING_BYTES 64

void groups_init(struct groups *groups, size_t limit_bytes, size_t bytes_each)
{
    *groups = (struct groups){.text = arena_with_limit(limit_bytes), .bytes_each = bytes_each + BOOKKEEPING_BYTES};
}

void groups_fini(struct groups *groups)
{
    array_fini(&groups->keys);
    hash_index_fini(&groups->index);
    arena_fini(&groups->text);
}

bool groups_find(const struct groups *groups, struct span key, uint32_t *number)
{
    struct hash_probe probe = hash_index_probe(&groups->index, hash_bytes(key, 0));

    while (hash_index_next(&groups->index, &probe, number)) {
        if (span_equal(groups->keys.items[*number], key))
            return true;
    }
    return false;
}

bool groups_add(struct groups *groups, struct span key, uint32_t *number)
{
    if (groups_find(groups, key, number))
        return true;
    if (groups->text.used_bytes + (groups->keys.count + 1) * groups->bytes_each > groups->text.limit_bytes)
        return false;
    const char *copy = arena_copy_text(&groups->text, key);
    if (!copy)
        return false;

    *number = (uint32_t)groups->keys.count;
    *array_push(&groups->keys) = span_of(copy, key.len);
    hash_index_add(&groups->index, hash_bytes(key, 0), *number);
    return true;
}
