/* Keeps a lasting fault from filling the log. Counts are kept elsewhere, so a line that is held back loses nothing. */
#pragma once

#include <stdbool.h>

#include "common/clock.h"

#define LOG_LIMIT_US (60 * US_PER_SECOND)

/* All zero allows the first line. */
struct log_limit {
    int64_t quiet_until_us;
};

static inline bool log_limit_allows(struct log_limit *limit, int64_t steady_us)
{
    if (steady_us < limit->quiet_until_us)
        return false;
    limit->quiet_until_us = steady_us + LOG_LIMIT_US;
    return true;
}
