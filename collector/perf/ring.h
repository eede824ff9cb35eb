/* The reader's end of a perf ring. Records are read where they lie, unless one wraps around the end. */
#pragma once

#include <linux/perf_event.h>

#include "common/buffer.h"

struct ring {
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size; /* A power of two. */
    uint64_t tail;
    uint64_t head; /* As of the last refresh. */
    struct buffer unwrapped;
};

/* The memory stays the caller's. */
struct ring ring_over(struct perf_event_mmap_page *control, const uint8_t *data, size_t size);
void ring_fini(struct ring *ring);

/* Learns what the kernel has written since. */
void ring_refresh(struct ring *ring);
/* The oldest record, with its header, or nothing. It is valid until ring_consume() gives its room back. */
struct span ring_peek(struct ring *ring);
void ring_consume(struct ring *ring, struct span record);
