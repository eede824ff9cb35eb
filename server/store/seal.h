/*
 * Sealing turns a slot's journal rows into one blob for each series, and one row of detail.
 *
 * The blobs replace the journal rows in one transaction, so a query sees one or the other. The detail is another
 * file, and commits first. Its rows name the first journal row that they came from: while that is still there, they
 * are ignored by queries and replaced by the next seal.
 */
#pragma once

#include "server/store/store_state.h"

enum seal_scope {
    SEAL_DUE, /* Slots that have ended and gone quiet, and those that have waited long. */
    SEAL_ALL,
};

/* Commits. The segment must have no appends pending. */
bool seal_segment(struct store *store, struct segment *segment, enum seal_scope scope, int64_t now_us,
                  struct error *err);
