#include "common/arena.h"

#include <stdalign.h>

#include "common/memory.h"

#define BLOCK_BYTES (16 * KIB)
#define ALIGNMENT alignof(max_align_t)

struct arena_block {
    struct arena_block *older;
    size_t used;
    size_t size;
    alignas(ALIGNMENT) uint8_t data[];
};

struct arena arena_with_limit(size_t limit_bytes)
{
    return (struct arena){.limit_bytes = limit_bytes};
}

void arena_fini(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *block = arena->newest;

        arena->newest = block->older;
        free(block);
    }
    arena->used_bytes = 0;
}

void *arena_new(struct arena *arena, size_t count, size_t size)
{
    size_t bytes;

    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX)
        return NULL;

    /* Padding counts, or one-byte texts could take many times the limit. */
    bytes = (bytes + ALIGNMENT - 1) & ~(ALIGNMENT - 1);
    if (bytes > arena->limit_bytes - arena->used_bytes)
        return NULL;
    arena->used_bytes += bytes;

    struct arena_block *block = arena->newest;
    if (!block || bytes > block->size - block->used) {
        size_t block_bytes = MAX(bytes, BLOCK_BYTES);

        block = memory_resize(NULL, 1, sizeof *block + block_bytes);
        *block = (struct arena_block){.older = arena->newest, .size = block_bytes};
        arena->newest = block;
    }

    void *memory = block->data + block->used;
    block->used += bytes;
    return memset(memory, 0, bytes);
}

char *arena_copy_text(struct arena *arena, struct span text)
{
    char *copy = arena_new(arena, text.len + 1, 1);

    if (copy && text.len)
        memcpy(copy, text.data, text.len);
    return copy;
}
