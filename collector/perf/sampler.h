/*
 * Samples CPU time with perf events.
 *
 *     thread × CPU:  event  event  event      inherited by every thread and process that is started later
 *                       └─────┼─────┘
 *     CPU:                  ring              owned by an event that counts nothing, so that it outlives any thread
 *
 * An inherited event cannot be mapped unless it is tied to one CPU, and a ring for each thread would soon use up
 * locked memory.
 */
#pragma once

#include <poll.h>

#include "collector/event.h"
#include "common/error.h"

struct sampler;

/* Sets up the rings, and so finds out whether perf events are allowed at all. */
struct sampler *sampler_open(uint64_t period_ns, struct error *err);
void sampler_close(struct sampler *sampler);

bool sampler_sees_kernel(const struct sampler *sampler);

enum sampler_start {
    SAMPLER_START_NOW,
    SAMPLER_START_AT_EXEC
};

/* Samples a thread and all that it starts. ERROR_NOT_FOUND if it has ended. */
bool sampler_follow(struct sampler *sampler, uint32_t pid, uint32_t tid, enum sampler_start start, struct error *err);
/* False once every thread that was followed, and every descendant, has ended. Drain after asking. */
bool sampler_has_targets(struct sampler *sampler);

/* What becomes readable when a ring fills. */
size_t sampler_ring_count(const struct sampler *sampler);
void sampler_fill_poll(const struct sampler *sampler, struct pollfd *fds);

/* Hands over all that the rings hold, in order of time. */
void sampler_drain(struct sampler *sampler, struct event_sink sink);
/* Stops sampling, and drains for the last time. */
void sampler_finish(struct sampler *sampler, struct event_sink sink);
