/*
 * milestones: enters 120 functions in turn, each once and briefly, and prints "NAME UNIX_MS" for each. Whoever watches
 * its profile can tell how long a function took to show.
 */
#include <stdio.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

/* Enough for three samples at 99 Hz, and so little that one sample stays wider than a pixel to the end. */
#define BURN_SECONDS 0.035

#define TEN(apply, tens)                                                                                     \
    apply(tens##0) apply(tens##1) apply(tens##2) apply(tens##3) apply(tens##4) apply(tens##5) apply(tens##6) \
        apply(tens##7) apply(tens##8) apply(tens##9)
#define FORTY(apply, a, b, c, d) TEN(apply, a) TEN(apply, b) TEN(apply, c) TEN(apply, d)
#define EVERY(apply) FORTY(apply, 00, 01, 02, 03) FORTY(apply, 04, 05, 06, 07) FORTY(apply, 08, 09, 10, 11)

#define DEFINE(number)                         \
    FRAME static void milestone_##number(void) \
    {                                          \
        burn(BURN_SECONDS);                    \
    }
#define ADDRESS(number) milestone_##number,

EVERY(DEFINE)

int main(void)
{
    static void (*const milestones[])(void) = {EVERY(ADDRESS)};

    for (unsigned i = 0; i < sizeof(milestones) / sizeof(milestones[0]); i++) {
        /* Pauses vary in length, so that entries fall on every phase of the collector's and the server's timers. */
        usleep((50 + i * 73 % 200) * 1000);

        double entered = seconds_on(CLOCK_REALTIME);

        milestones[i]();
        printf("milestone_%03u %.1f\n", i, entered * 1000);
    }
    return 0;
}
