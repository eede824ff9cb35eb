/*
 * A batch as it waits: encoded to stand alone, with its times still on this host's clock.
 *
 * A parcel lies within one day of that clock, so a correction can spread it over two days at most. It therefore owns
 * two sequence numbers: the first for the day in which it starts, the second for the next. Once its correction is
 * fixed, what goes out under each number is fixed too, whichever run of the collector sends it.
 */
#pragma once

#include "schema/batch.h"

#define PARCEL_SEQUENCES 2

struct parcel {
    struct parcel *next;
    struct stream_id stream;
    uint64_t sequence; /* The first of its two. */
    uint64_t samples;

    int64_t clock_base_us; /* See clock_sync.h. */
    bool corrected;        /* `correction_us` is fixed. */
    int64_t correction_us;

    uint64_t spool_file; /* 0 if it is only in memory. */
    uint64_t spool_end;  /* Where its record ends. */

    size_t len;
    uint8_t bytes[]; /* The payload of a fresh BATCH frame. */
};

/* First in, first out. All zero is empty. */
struct parcel_queue {
    struct parcel *oldest;
    struct parcel *newest;
    size_t bytes;
};

/* Release it with free(). */
struct parcel *parcel_new(struct span bytes);
/* Adds a parcel to `queue` for each day in which the fresh `batch` has samples. They are not numbered yet. */
void parcel_pack(const struct batch *batch, int64_t clock_base_us, struct parcel_queue *queue);

/* The queue owns what it holds. */
void parcel_queue_push(struct parcel_queue *queue, struct parcel *parcel);
/* NULL if it is empty. */
struct parcel *parcel_queue_pop(struct parcel_queue *queue);
/* Frees the oldest until the rest fit, but never the only one. Gives the number of samples that went. */
uint64_t parcel_queue_trim(struct parcel_queue *queue, size_t limit_bytes);
uint64_t parcel_queue_samples(const struct parcel_queue *queue);
void parcel_queue_fini(struct parcel_queue *queue);
