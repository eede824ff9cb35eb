/* Points in time, in microseconds since the Unix epoch, as people write them. */
#pragma once

#include "common/clock.h"
#include "common/error.h"
#include "schema/batch.h"

#define SLOT_US (SLOT_SECONDS * US_PER_SECOND)
#define SLOTS_PER_DAY (SECONDS_PER_DAY / SLOT_SECONDS)

struct timestamp_text {
    char text[32];
};

/* Unix seconds with any decimals, RFC 3339, "now", "now-1h" or "now+5m". The result lies in the years 1970 to 9999. */
bool timestamp_parse(const char *text, int64_t now_us, int64_t *time_us, struct error *err);
/* "2026-03-01T12:00:00Z" */
struct timestamp_text timestamp_format(int64_t time_us);

static inline int64_t timestamp_floor(int64_t time_us, int64_t step_us)
{
    return time_us - time_us % step_us;
}

static inline int64_t timestamp_ceil(int64_t time_us, int64_t step_us)
{
    return timestamp_floor(time_us + step_us - 1, step_us);
}
