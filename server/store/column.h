/*
 * A column of numbers in an exponential Golomb code whose order suits them. Against varints, which spend a whole
 * byte on the choice among a few threads and two on most gaps in time, it saves a third of the detail's size.
 */
#pragma once

#include "common/buffer.h"
#include "common/cursor.h"

/* Values must be less than 2^63. */
void column_encode(const uint64_t *values, size_t count, struct buffer *out);
/* Fails the cursor if the column is damaged. */
void column_decode(struct cursor *in, uint64_t *values, size_t count);
