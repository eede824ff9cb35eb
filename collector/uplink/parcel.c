#include "collector/uplink/parcel.h"

#include <assert.h>

#include "collector/uplink/day_cut.h"
#include "common/memory.h"
#include "schema/batch_codec.h"

struct parcel *parcel_new(struct span bytes)
{
    struct parcel *parcel = memory_new(1, sizeof *parcel + bytes.len);

    parcel->len = bytes.len;
    if (bytes.len)
        memcpy(parcel->bytes, bytes.data, bytes.len);
    return parcel;
}

void parcel_pack(const struct batch *batch, int64_t clock_base_us, struct parcel_queue *queue)
{
    struct buffer encoded = {0};
    struct day_cut cut;
    struct batch piece;

    assert(batch->fresh);
    day_cut_init(&cut, batch, 0);

    while (day_cut_next(&cut, &piece)) {
        piece.sequence = 1; /* Any valid number: the parcel's own replaces it. */
        encoded.len = 0;
        batch_encode(&piece, &encoded);

        struct parcel *parcel = parcel_new(buffer_span(&encoded));

        parcel->samples = batch_sample_count(&piece);
        parcel->clock_base_us = clock_base_us;
        parcel_queue_push(queue, parcel);
    }

    day_cut_fini(&cut);
    buffer_fini(&encoded);
}

void parcel_queue_push(struct parcel_queue *queue, struct parcel *parcel)
{
    parcel->next = NULL;
    if (queue->oldest)
        queue->newest->next = parcel;
    else
        queue->oldest = parcel;
    queue->newest = parcel;
    queue->bytes += sizeof *parcel + parcel->len;
}

struct parcel *parcel_queue_pop(struct parcel_queue *queue)
{
    struct parcel *parcel = queue->oldest;

    if (!parcel)
        return NULL;
    queue->oldest = parcel->next;
    if (!queue->oldest)
        queue->newest = NULL;
    queue->bytes -= sizeof *parcel + parcel->len;
    return parcel;
}

uint64_t parcel_queue_trim(struct parcel_queue *queue, size_t limit_bytes)
{
    uint64_t samples = 0;

    while (queue->bytes > limit_bytes && queue->oldest && queue->oldest->next) {
        struct parcel *parcel = parcel_queue_pop(queue);

        samples += parcel->samples;
        free(parcel);
    }
    return samples;
}

uint64_t parcel_queue_samples(const struct parcel_queue *queue)
{
    uint64_t samples = 0;

    for (const struct parcel *parcel = queue->oldest; parcel; parcel = parcel->next)
        samples += parcel->samples;
    return samples;
}

void parcel_queue_fini(struct parcel_queue *queue)
{
    while (queue->oldest)
        free(parcel_queue_pop(queue));
}
