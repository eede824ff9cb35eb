/*
 * The code of one imaginary service, and the stacks that it is seen in.
 *
 * Functions have a few call sites each, and each site has one callee, popular functions more often than others. A
 * stack starts as a prefix of an earlier one and walks on through this call graph, so stacks share prefixes, call
 * sites and functions. Every function's name holds `_f` and its number, by which a test can tell it in an answer.
 */
#pragma once

#include "common/random.h"
#include "schema/dictionary.h"

#define PROGRAM_FUNCTIONS 8000

/* A node at which stacks end or part. Only these are ever named again, so a sender need remember no others. */
struct junction {
    uint32_t parent; /* A junction, or 0. */
    uint32_t node;
    uint32_t length;     /* Nodes since the parent. They are numbered in a row, up to `node`. */
    uint32_t code_bytes; /* Of its function. */
    uint64_t path_hash;
};

struct program {
    struct dictionary *dictionary;
    ARRAY(uint16_t) function_of_location;
    ARRAY(struct junction) junctions; /* From 1. */
    ARRAY(uint32_t) stacks;           /* Junctions, the most frequent first. */
};

void program_init(struct program *program, const char *name, size_t stack_count, uint64_t seed);
void program_fini(struct program *program);

/* Identifies a stack by its functions, root first. The empty stack has 0. tests/harness/load.py does the same. */
static inline uint64_t path_hash_add(uint64_t hash, uint32_t function)
{
    hash = (hash + function + 1) * 0x9e3779b97f4a7c15U;
    return hash ^ (hash >> 29);
}
