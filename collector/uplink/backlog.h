/*
 * Parcels that have not been sent yet: in the spool if there is one and it works, else in memory. It numbers them as
 * they come, and gives them out in that order from wherever they are, after those that earlier runs left.
 */
#pragma once

#include "collector/uplink/spool.h"

struct backlog;

/* `spool` is borrowed, and may be NULL. */
struct backlog *backlog_new(struct stream_id stream, size_t memory_bytes, struct spool *spool);
void backlog_free(struct backlog *backlog);

/* Takes the parcel over. The oldest are dropped and counted if there is no room. */
void backlog_add(struct backlog *backlog, struct parcel *parcel, const struct clock_sync *clock, int64_t steady_us);
/* Counts samples for which there was no room before they got here. */
void backlog_count_dropped(struct backlog *backlog, uint64_t samples, int64_t steady_us);

/* The oldest parcel, with its correction fixed, or NULL. From here on it is never dropped. */
struct parcel *backlog_take(struct backlog *backlog, const struct clock_sync *clock);
/* Frees a parcel that the server has stored or refused. Call it in the order of taking. */
void backlog_settle(struct backlog *backlog, struct parcel *parcel);

size_t backlog_bytes(const struct backlog *backlog);
uint64_t backlog_dropped_samples(const struct backlog *backlog);
/* The samples that will be lost if the collector stops now. */
uint64_t backlog_samples_in_memory(const struct backlog *backlog);
