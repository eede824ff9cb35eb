/*
 * A row of detail: one series' samples in one slot, as columns. It lists the origins (thread and labels) that it uses
 * itself, so short-lived processes and span ids never pile up in a table.
 */
#pragma once

#include "server/store/slot_sample.h"

#define DETAIL_ROW_MAX_SAMPLES 65536

/* Sorts `samples` by time, and appends their row to `out`. */
void detail_encode(struct slot_sample *samples, size_t count, struct buffer *out);
/* Appends to `samples`, whose labels borrow from `row`. False if it is damaged. */
bool detail_decode(struct span row, struct slot_samples *samples);
