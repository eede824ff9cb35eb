#include "common/hash.h"

#include <assert.h>
#include <xxhash.h>

#include "common/memory.h"

uint64_t hash_bytes(struct span bytes, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes.data, bytes.len, seed);
}

void hash_index_fini(struct hash_index *index)
{
    free(index->slots);
    *index = (struct hash_index){0};
}

static void place(struct hash_index *index, struct hash_slot slot)
{
    uint32_t mask = index->capacity - 1;
    uint32_t position = slot.hash & mask;

    while (index->slots[position].id_plus_one != 0)
        position = (position + 1) & mask;
    index->slots[position] = slot;
}

static void grow(struct hash_index *index)
{
    struct hash_index old = *index;

    index->capacity = old.capacity ? old.capacity * 2 : 16;
    index->slots = memory_new(index->capacity, sizeof *index->slots);
    for (uint32_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].id_plus_one != 0)
            place(index, old.slots[i]);
    }
    free(old.slots);
}

void hash_index_add(struct hash_index *index, uint64_t hash, uint32_t id)
{
    /* Linear probing slows sharply when more than three quarters are taken. */
    if (index->count >= index->capacity / 4 * 3)
        grow(index);
    place(index, (struct hash_slot){.hash = (uint32_t)hash, .id_plus_one = id + 1});
    index->count++;
}

void hash_index_remove(struct hash_index *index, uint64_t hash, uint32_t id)
{
    uint32_t mask = index->capacity - 1;
    uint32_t hole = (uint32_t)hash & mask;

    while (index->slots[hole].id_plus_one != id + 1) {
        assert(index->slots[hole].id_plus_one != 0);
        hole = (hole + 1) & mask;
    }

    /* Pull back each later entry that the hole would cut off from its home, so that no tombstones are needed. */
    for (uint32_t next = (hole + 1) & mask; index->slots[next].id_plus_one != 0; next = (next + 1) & mask) {
        uint32_t from_home = (next - index->slots[next].hash) & mask;

        if (from_home >= ((next - hole) & mask)) {
            index->slots[hole] = index->slots[next];
            hole = next;
        }
    }
    index->slots[hole] = (struct hash_slot){0};
    index->count--;
}
