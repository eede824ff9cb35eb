/*
 * Where each function of a call-frame section starts and ends, which even a stripped file tells. libdw does not give
 * that out, nor does it bound what a damaged entry makes it allocate, so entries are checked here before it sees them.
 */
#pragma once

#include <libelf.h>

#include "common/memory.h"
#include "common/span.h"

/* .eh_frame or .debug_frame. */
struct fde_section {
    Elf_Data *data;
    uint64_t address;
    bool is_eh_frame;
};

struct fde_range {
    uint64_t start;
    uint32_t size;
    uint32_t offset; /* Of the entry, in its section. */
};

struct fde_index {
    struct fde_section section;
    ARRAY(struct fde_range) ranges;
};

/* The section's data is borrowed. Reading stops at the first entry that makes no sense. */
void fde_index_init(struct fde_index *index, struct fde_section section);
void fde_index_fini(struct fde_index *index);

/* The last function that starts at or before `address`, or NULL. It may end before `address`. */
const struct fde_range *fde_index_preceding(const struct fde_index *index, uint64_t address);
/* True if the entry's instructions are well formed and name only registers that a processor could have. */
bool fde_index_is_sane(const struct fde_index *index, const struct fde_range *range);
