/*
 * A sender's numbers, mapped to a dictionary's in about a byte each. Every connection has one of these for each of its
 * services, and when they outgrow their budget the sender has to define everything again, which costs far more than
 * its samples do. So size matters more here than speed.
 *
 * Numbers take as many bytes as the largest needs. Nodes arrive as chains, of which only the last node is kept: the
 * others are its ancestors in the dictionary.
 *
 *     sender's node     1  2  3  4  5  6  7
 *     ends a chain      .  .  .  x  .  .  x
 *     chain_ends                 84       17        node 5 is the grandparent of 17
 */
#pragma once

#include "schema/dictionary.h"

/* In pages, because thousands of arrays that all grow at once leave holes in the heap that none of them fits. */
struct narrow_numbers {
    ARRAY(uint8_t *) pages;
    uint32_t capacity;
    uint32_t count;
    uint32_t width; /* In bytes. */
    uint32_t mask;  /* So many bytes of ones. */
};

/* 64 of the sender's nodes. No chain leaves its block, which bounds the climb. */
struct __attribute__((packed, aligned(4))) node_block {
    uint64_t ends;        /* A bit for each node that ends a chain. */
    uint32_t first_chain; /* In `chain_ends`. */
};

/* All zero is empty. */
struct renumbering {
    struct narrow_numbers strings;
    struct narrow_numbers modules;
    struct narrow_numbers locations;
    struct narrow_numbers chain_ends;
    ARRAY(struct node_block) blocks;
    uint32_t node_count; /* With node 0. */
};

void renumbering_fini(struct renumbering *renumbering);
size_t renumbering_bytes(const struct renumbering *renumbering);

/* Interns a run that follows those added before it. `into` must always be the same dictionary, or a reloaded copy. */
void renumbering_add(struct renumbering *renumbering, struct dictionary *into, const struct definitions *definitions);

/* May be DICTIONARY_NO_ROOM. */
uint32_t renumbering_string(const struct renumbering *renumbering, uint32_t string);
/* Replaces each of the sender's `nodes` with the dictionary's. Only after renumbering_add(). */
void renumbering_nodes(const struct renumbering *renumbering, const struct dictionary *dictionary, uint32_t *nodes,
                       size_t count);
