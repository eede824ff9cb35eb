/*
 * A journal row's entries. Each is one run's samples in one slot, written sample by sample: quick to append to, and
 * gone within seconds, so its size matters little.
 */
#pragma once

#include "server/store/slot_sample.h"

struct journal_entry {
    uint32_t series;
    struct period period;
    bool has_detail; /* Without it, samples have a stack and a count alone. */
    struct span samples;
};

/* Builds an entry's `samples`. `previous` is the sample that was put before, or NULL. */
void journal_put_sample(struct buffer *samples, const struct slot_sample *sample, const struct slot_sample *previous,
                        bool with_detail);
void journal_put_entry(struct buffer *row, const struct journal_entry *entry);

/* False at the end of the row, and when it is damaged, which fails the cursor. */
bool journal_next_entry(struct cursor *row, struct journal_entry *entry);
/* Appends to `samples`. False if they are damaged. */
bool journal_read_samples(const struct journal_entry *entry, struct slot_samples *samples);
