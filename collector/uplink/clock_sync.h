/*
 * Decides what to add to this host's clock to get the server's.
 *
 * The server's clock is tracked against a steady one that nobody can set. The wall clock is the steady clock plus a
 * "base", which moves only when the wall clock is stepped. A batch remembers the base under which it was taken, so it
 * is corrected rightly even if the clock was put right, or wrong, while the batch waited.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Both of the host's clocks, read together. */
struct moment {
    int64_t steady_us;
    int64_t base_us; /* The wall clock, less the steady one. */
};

/* All zero is a clock that has not been measured. */
struct clock_sync {
    bool measured;
    int64_t base_us;        /* The host's base when it was last measured. */
    int64_t server_base_us; /* The server's clock, less the steady one. */
    int64_t correction_us;  /* For times taken under `base_us`. */
};

/* False if the wall clock was stepped between the two. */
bool clock_same_base(int64_t a_us, int64_t b_us);

/* The server read `server_us` at some time between `asked_us`, on the steady clock, and `now`. Logs any change. */
void clock_sync_measure(struct clock_sync *clock, int64_t asked_us, int64_t server_us, struct moment now);

/* Whether the last measurement was made under this base. */
bool clock_sync_covers(const struct clock_sync *clock, int64_t base_us);
/* What to add to times taken under this base. The clock must have been measured. */
int64_t clock_sync_correction(const struct clock_sync *clock, int64_t base_us);
