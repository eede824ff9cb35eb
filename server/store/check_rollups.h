/*
 * Compares a segment's rollups with its slots, in one pass over the blobs and without holding any stacks.
 *
 * Each window has a balance. A slot's stack adds its count times a hash of its series, period and number, and a
 * rollup's stack takes the same away. Equal sums leave 0; unequal ones do so only by a 64-bit accident.
 */
#pragma once

#include "common/hash.h"
#include "common/memory.h"
#include "server/store/scan.h"

struct window_balance;

/* All zero is empty. */
struct rollup_ledger {
    ARRAY(struct window_balance) windows;
    struct hash_index index;
};

/* `row` must be sound, and have its stacks. */
void rollup_ledger_add(struct rollup_ledger *ledger, const struct blob_row *row, bool gauge);
/* Records damage in `aggregates` if a window that is not stale is out of balance. */
void rollup_ledger_settle(const struct rollup_ledger *ledger, struct database *aggregates);
void rollup_ledger_fini(struct rollup_ledger *ledger);
