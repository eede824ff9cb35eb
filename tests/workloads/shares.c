/*
 * shares SECONDS [SHARE]: uses that much CPU time, 50%, 30% and 20% of it in three functions. With SHARE, such as 0.1,
 * the last one takes that instead, and the first makes up the difference.
 */
#include <stdio.h>
#include <stdlib.h>

#include "tests/workloads/workload.h"

FRAME static void burn_half(double round_seconds, double last_share)
{
    burn(round_seconds * (0.7 - last_share));
}

FRAME static void burn_third_ish(double round_seconds)
{
    burn(round_seconds * 0.3);
}

FRAME static void burn_fifth(double round_seconds, double last_share)
{
    burn(round_seconds * last_share);
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 3) {
        fputs("usage: shares SECONDS [SHARE]\n", stderr);
        return 2;
    }

    double seconds = strtod(argv[1], NULL);
    double last_share = argc == 3 ? strtod(argv[2], NULL) : 0.2;

    for (unsigned round = 0; seconds_on(CLOCK_PROCESS_CPUTIME_ID) < seconds; round++) {
        /* Rounds vary in length, so that no sampling rate can keep step with them. */
        double round_seconds = 0.03 + 0.0031 * (round * 7 % 11);

        burn_half(round_seconds, last_share);
        burn_third_ish(round_seconds);
        burn_fifth(round_seconds, last_share);
    }
    return 0;
}
