/* What the workloads share. */
#pragma once

#include <stdint.h>
#include <time.h>

/* A function that shows in profiles under its own name: not inlined, cloned or merged with its like. */
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

#define INLINE __attribute__((always_inline)) static inline

INLINE double seconds_on(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* A nanosecond or two for each round. */
INLINE void spin(long rounds)
{
    uint64_t state = 1;

    for (long i = 0; i < rounds; i++) {
        state = state * 6364136223846793005U + 1;
        __asm__ volatile("" : "+r"(state));
    }
}

/* Uses this much of the thread's CPU time, nearly all of it in the calling function itself. */
INLINE void burn(double seconds)
{
    double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;

    do
        spin(100000);
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end);
}
