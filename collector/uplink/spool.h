/*
 * A queue of parcels on disk, which outlives the collector. It is a folder of numbered files (spool_file.h), written
 * at the newest end and read at the oldest. A file is removed once all of it is answered, or to make room.
 *
 * Damage and failures to tidy up are logged and passed over: neither may stop what is intact from being sent.
 */
#pragma once

#include "collector/uplink/clock_sync.h"
#include "collector/uplink/parcel.h"

struct spool;

/* Creates and locks the folder. Fails if it is in use or not writable, or if a newer release wrote to it. */
struct spool *spool_open(const char *path, size_t limit_bytes, uint64_t boot, struct error *err);
void spool_close(struct spool *spool);

/*
 * The numbered parcel is durable when this succeeds. Whether it does or not, the oldest files may have been removed to
 * make room: their unsent samples are added to `*dropped_samples`.
 */
bool spool_append(struct spool *spool, const struct parcel *parcel, uint64_t *dropped_samples, struct error *err);

/* The oldest parcel not yet taken, or NULL. Its correction is fixed, by `clock` if need be. The caller frees it. */
struct parcel *spool_take(struct spool *spool, const struct clock_sync *clock);
/* No later run need send this parcel. Call it in the order of taking. */
void spool_settle(struct spool *spool, const struct parcel *parcel);

/* The size of what has not been taken. */
size_t spool_waiting_bytes(const struct spool *spool);
