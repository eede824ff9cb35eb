/*
 * Hashing, and a hash index over an array that the caller owns.
 *
 * The index holds nothing but numbers: 32 bits of each item's hash and its id. The caller compares the candidates,
 * so one table serves every kind of key:
 *
 *     struct hash_probe probe = hash_index_probe(&index, hash);
 *     while (hash_index_next(&index, &probe, &id))
 *         if (same(items[id], key))
 *             return id;
 *     hash_index_add(&index, hash, new_id);
 */
#pragma once

#include "common/span.h"

/* Stable across runs and releases (XXH3). */
uint64_t hash_bytes(struct span bytes, uint64_t seed);

static inline uint64_t hash_mix(uint64_t a, uint64_t b)
{
    uint64_t mixed = (a * 0x9e3779b97f4a7c15U + b) * 0xd6e8feb86659fd93U;

    return mixed ^ (mixed >> 32);
}

struct hash_slot {
    uint32_t hash;
    uint32_t id_plus_one;
};

/* All zero is empty. */
struct hash_index {
    struct hash_slot *slots;
    uint32_t capacity; /* A power of two. */
    uint32_t count;
};

struct hash_probe {
    uint32_t hash;
    uint32_t position;
};

void hash_index_fini(struct hash_index *index);
void hash_index_add(struct hash_index *index, uint64_t hash, uint32_t id);
/* The entry must be there. */
void hash_index_remove(struct hash_index *index, uint64_t hash, uint32_t id);

static inline size_t hash_index_bytes(const struct hash_index *index)
{
    return index->capacity * sizeof *index->slots;
}

static inline struct hash_probe hash_index_probe(const struct hash_index *index, uint64_t hash)
{
    return (struct hash_probe){.hash = (uint32_t)hash, .position = (uint32_t)hash & (index->capacity - 1)};
}

static inline bool hash_index_next(const struct hash_index *index, struct hash_probe *probe, uint32_t *id)
{
    if (index->count == 0)
        return false;

    for (;;) {
        struct hash_slot slot = index->slots[probe->position];

        if (slot.id_plus_one == 0)
            return false;
        probe->position = (probe->position + 1) & (index->capacity - 1);
        if (slot.hash == probe->hash) {
            *id = slot.id_plus_one - 1;
            return true;
        }
    }
}
