/* Lets long work on one thread be stopped by the clock or by another thread. */
#pragma once

#include <stdatomic.h>

#include "common/clock.h"
#include "common/error.h"

struct deadline {
    int64_t at_ms; /* On the monotonic clock; 0 is never. */
    atomic_bool cancelled;
};

/* Fails with ERROR_CANCELLED once the work should stop. A NULL deadline never does. */
static inline bool deadline_check(const struct deadline *deadline, struct error *err)
{
    if (deadline && atomic_load_explicit(&deadline->cancelled, memory_order_relaxed))
        return error_set(err, ERROR_CANCELLED, "the query was cancelled");
    if (deadline && deadline->at_ms && clock_monotonic_ms() >= deadline->at_ms)
        return error_set(err, ERROR_CANCELLED, "the query ran past its deadline; narrow the range or the selector");
    return true;
}
