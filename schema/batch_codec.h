/* The payload of a BATCH frame, as docs/protocol.md lays it out. The stream id travels in a frame of its own. */
#pragma once

#include "schema/batch.h"

/* Enough for the most definitions and samples that a batch may have. It is also what bounds runs and label sets. */
#define BATCH_ARENA_BYTES ((size_t)32 << 20)

void batch_encode(const struct batch *batch, struct buffer *out);

/* Reads no more than the sequence number, so that a batch can be answered without being decoded. 0 if malformed. */
uint64_t batch_peek_sequence(struct span payload);

/* Remembers how much each scope has defined, and so can check every number in a batch. */
struct batch_decoder;

struct batch_decoder *batch_decoder_new(void);
void batch_decoder_free(struct batch_decoder *decoder);

/*
 * What it accepts is valid throughout. The batch borrows from `payload` and `arena`; its `stream` is left zero. After
 * a failure only a fresh batch can follow.
 */
bool batch_decode(struct batch_decoder *decoder, struct span payload, struct arena *arena, struct batch *batch,
                  struct error *err);
