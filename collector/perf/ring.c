#include "collector/perf/ring.h"

struct ring ring_over(struct perf_event_mmap_page *control, const uint8_t *data, size_t size)
{
    uint64_t tail = control->data_tail;

    return (struct ring){.control = control, .data = data, .size = size, .tail = tail, .head = tail};
}

void ring_fini(struct ring *ring)
{
    buffer_fini(&ring->unwrapped);
}

void ring_refresh(struct ring *ring)
{
    ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

static void move_tail(struct ring *ring, uint64_t tail)
{
    ring->tail = tail;
    __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
}

struct span ring_peek(struct ring *ring)
{
    size_t start = ring->tail & (ring->size - 1);
    size_t until_end = ring->size - start;
    struct perf_event_header header;

    if (ring->tail == ring->head)
        return (struct span){0};

    /* Records are aligned to the size of a header, so a header never wraps. */
    memcpy(&header, ring->data + start, sizeof header);
    if (header.size < sizeof header || header.size % sizeof header != 0 || header.size > ring->size ||
        header.size > ring->head - ring->tail) {
        /* The next record cannot be found from here, but the head is at the start of one. */
        move_tail(ring, ring->head);
        return (struct span){0};
    }
    if (header.size <= until_end)
        return span_of(ring->data + start, header.size);

    ring->unwrapped.len = 0;
    buffer_put(&ring->unwrapped, span_of(ring->data + start, until_end));
    buffer_put(&ring->unwrapped, span_of(ring->data, header.size - until_end));
    return buffer_span(&ring->unwrapped);
}

void ring_consume(struct ring *ring, struct span record)
{
    move_tail(ring, ring->tail + record.len);
}
