/*
 * The entries of a call-frame section, by address: where each function starts and ends, which even a stripped file
 * tells, and where its instructions lie. The section itself is not needed afterwards.
 */
#pragma once

#include "common/cursor.h"
#include "common/memory.h"

#define FDE_MAX_COMMON_INSTRUCTIONS 64

/* .eh_frame or .debug_frame. */
struct fde_section {
    struct span bytes;
    uint64_t address;
    bool is_eh_frame;
};

/* What the entries of many functions share: a CIE. */
struct fde_common {
    uint64_t code_alignment;
    int64_t data_alignment;
    uint8_t return_register;
    uint8_t encoding; /* Of addresses. */
    bool has_augmentation;
    bool is_signal_frame;
    uint32_t instructions_len;
    uint8_t instructions[FDE_MAX_COMMON_INSTRUCTIONS];
};

/* Packed, since a big program has hundreds of thousands. */
struct __attribute__((packed, aligned(4))) fde_range {
    uint64_t start;
    uint32_t size;
    uint32_t instructions_offset; /* In the section. */
    uint32_t instructions_len : 20;
    uint32_t common : 12;
};

struct fde_index {
    ARRAY(struct fde_common) commons;
    ARRAY(struct fde_range) ranges;
};

/* An entry that makes no sense is left out, and one that hides where the next starts ends the reading. */
void fde_index_init(struct fde_index *index, struct fde_section section);
void fde_index_fini(struct fde_index *index);

/* The last function that starts at or before `address`, or NULL. It may end before `address`. */
const struct fde_range *fde_index_preceding(const struct fde_index *index, uint64_t address);
