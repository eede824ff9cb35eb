#include "collector/uplink/backlog.h"

#include <inttypes.h>

#include "collector/uplink/log_limit.h"
#include "common/log.h"
#include "common/memory.h"

/* A failing disk can be slow to fail, so it is left alone for a while. */
#define SPOOL_REST_US (10 * US_PER_SECOND)

struct backlog {
    struct stream_id stream;
    uint64_t next_sequence;

    struct parcel_queue memory;
    size_t memory_bytes;

    struct spool *spool;
    struct parcel *spooled; /* The spool's oldest, taken to be compared with the oldest in memory. */
    bool spool_failing;
    int64_t spool_retry_us;

    uint64_t dropped_samples;
    struct log_limit drop_log;
};

struct backlog *backlog_new(struct stream_id stream, size_t memory_bytes, struct spool *spool)
{
    struct backlog *backlog = memory_new(1, sizeof *backlog);

    *backlog = (struct backlog){.stream = stream, .next_sequence = 1, .memory_bytes = memory_bytes, .spool = spool};
    return backlog;
}

void backlog_free(struct backlog *backlog)
{
    if (!backlog)
        return;
    parcel_queue_fini(&backlog->memory);
    free(backlog->spooled);
    free(backlog);
}

void backlog_count_dropped(struct backlog *backlog, uint64_t samples, int64_t steady_us)
{
    backlog->dropped_samples += samples;
    if (samples > 0 && log_limit_allows(&backlog->drop_log, steady_us))
        log_warning("no room for more unsent samples; dropping the oldest (%" PRIu64 " so far)%s",
                    backlog->dropped_samples, backlog->spool ? "" : "; --spool keeps more, on disk");
}

static bool add_to_spool(struct backlog *backlog, const struct parcel *parcel, int64_t steady_us)
{
    uint64_t dropped_samples = 0;
    struct error err;

    if (!backlog->spool || (backlog->spool_failing && steady_us < backlog->spool_retry_us))
        return false;

    bool ok = spool_append(backlog->spool, parcel, &dropped_samples, &err);

    if (!ok && !backlog->spool_failing)
        log_warning("%s; keeping new samples in memory until it works again", err.message);
    if (ok && backlog->spool_failing)
        log_info("the spool works again");

    backlog->spool_failing = !ok;
    backlog->spool_retry_us = steady_us + SPOOL_REST_US;
    backlog_count_dropped(backlog, dropped_samples, steady_us);
    return ok;
}

static void fix_correction(struct parcel *parcel, const struct clock_sync *clock)
{
    parcel->correction_us = clock_sync_correction(clock, parcel->clock_base_us);
    parcel->corrected = true;
}

void backlog_add(struct backlog *backlog, struct parcel *parcel, const struct clock_sync *clock, int64_t steady_us)
{
    parcel->stream = backlog->stream;
    parcel->sequence = backlog->next_sequence;
    backlog->next_sequence += PARCEL_SEQUENCES;

    /* What is known now is worth more than a measurement after the outage, when the host may have been paused. */
    if (clock_sync_covers(clock, parcel->clock_base_us))
        fix_correction(parcel, clock);

    if (add_to_spool(backlog, parcel, steady_us)) {
        free(parcel);
        return;
    }
    parcel_queue_push(&backlog->memory, parcel);
    backlog_count_dropped(backlog, parcel_queue_trim(&backlog->memory, backlog->memory_bytes), steady_us);
}

static bool comes_before(const struct parcel *spooled, const struct parcel *in_memory)
{
    bool earlier_run = memcmp(spooled->stream.bytes, in_memory->stream.bytes, STREAM_ID_BYTES) != 0;

    return earlier_run || spooled->sequence < in_memory->sequence;
}

struct parcel *backlog_take(struct backlog *backlog, const struct clock_sync *clock)
{
    if (backlog->spool && !backlog->spooled)
        backlog->spooled = spool_take(backlog->spool, clock);

    struct parcel *parcel = backlog->spooled;

    if (parcel && (!backlog->memory.oldest || comes_before(parcel, backlog->memory.oldest))) {
        backlog->spooled = NULL;
        return parcel;
    }

    parcel = parcel_queue_pop(&backlog->memory);
    if (parcel && !parcel->corrected)
        fix_correction(parcel, clock);
    return parcel;
}

void backlog_settle(struct backlog *backlog, struct parcel *parcel)
{
    if (parcel->spool_file)
        spool_settle(backlog->spool, parcel);
    free(parcel);
}

size_t backlog_bytes(const struct backlog *backlog)
{
    return backlog->memory.bytes + (backlog->spool ? spool_waiting_bytes(backlog->spool) : 0) +
           (backlog->spooled ? backlog->spooled->len : 0);
}

uint64_t backlog_dropped_samples(const struct backlog *backlog)
{
    return backlog->dropped_samples;
}

uint64_t backlog_samples_in_memory(const struct backlog *backlog)
{
    return parcel_queue_samples(&backlog->memory);
}
