/*
 * The parcels that have been sent and not yet stored or refused, and the connection's tables that they were encoded
 * against. They stay here across retries and connections, and are never dropped: the server may have them already.
 */
#pragma once

#include "collector/uplink/backlog.h"
#include "schema/wire.h"

/* The server commits about ten times a second, so a backlog drains at some 600 batches or 5 MB a second. */
#define WINDOW_MAX_PARCELS 64
#define WINDOW_MAX_BYTES ((size_t)512 << 10)

struct window;

/* `backlog` is borrowed. */
struct window *window_new(struct backlog *backlog);
void window_free(struct window *window);

/* Starts again from the oldest parcel, with empty tables: for a new connection, and after RESUME. */
void window_rewind(struct window *window);

/* Appends STREAM and BATCH frames for what is not sent yet, and for as much of the backlog as there is room for. */
void window_send(struct window *window, const struct clock_sync *clock, size_t table_budget, int64_t steady_us,
                 struct buffer *out);

/* Fails unless the answer is for the oldest batch that has none. */
bool window_on_answer(struct window *window, const struct wire_answer *answer, int64_t steady_us, struct error *err);

bool window_awaits_answer(const struct window *window);
size_t window_bytes(const struct window *window);
uint64_t window_refused_samples(const struct window *window);
/* The samples that no spool file holds. */
uint64_t window_samples_in_memory(const struct window *window);
