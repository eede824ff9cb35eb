#include "collector/uplink/clock_sync.h"

#include <assert.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/log.h"

/* Far above the error of reading two clocks in turn, and far below a step that would matter. */
#define STEP_US (50 * US_PER_MS)
/* A clock that is nearly right is better than our measure of it, and agrees with the host's logs. */
#define START_CORRECTING_US US_PER_SECOND
/* Lower, so that a clock on the edge does not flap. Also how far a correction may drift before it is renewed. */
#define STOP_CORRECTING_US (US_PER_SECOND / 2)

bool clock_same_base(int64_t a_us, int64_t b_us)
{
    return llabs(a_us - b_us) < STEP_US;
}

/* The true offset lies within `doubt_us` of `offset_us`. Only proof changes anything, so slow round trips rarely do. */
static int64_t choose_correction(int64_t present_us, int64_t offset_us, int64_t doubt_us)
{
    int64_t tolerance_us = present_us ? STOP_CORRECTING_US : START_CORRECTING_US;
    bool proven_wrong = llabs(offset_us - present_us) - doubt_us > tolerance_us;

    if (llabs(offset_us) + doubt_us < STOP_CORRECTING_US)
        return 0;
    if (!proven_wrong)
        return present_us;
    return llabs(offset_us) - doubt_us > STOP_CORRECTING_US ? offset_us : 0;
}

static void log_correction(int64_t correction_us)
{
    if (correction_us == 0)
        log_info("this host's clock agrees with the server's again");
    else
        log_warning("this host's clock is %.1f s %s the server's; correcting the times of samples",
                    (double)llabs(correction_us) / US_PER_SECOND, correction_us > 0 ? "behind" : "ahead of");
}

void clock_sync_measure(struct clock_sync *clock, int64_t asked_us, int64_t server_us, struct moment now)
{
    int64_t doubt_us = (now.steady_us - asked_us) / 2;
    int64_t server_base_us = server_us - (asked_us + doubt_us);
    int64_t present_us = clock->measured ? clock_sync_correction(clock, now.base_us) : 0;
    int64_t correction_us = choose_correction(present_us, server_base_us - now.base_us, doubt_us);

    if (correction_us != clock->correction_us)
        log_correction(correction_us);

    *clock = (struct clock_sync){
        .measured = true,
        .base_us = now.base_us,
        .server_base_us = doubt_us < STOP_CORRECTING_US ? server_base_us : now.base_us + correction_us,
        .correction_us = correction_us,
    };
}

bool clock_sync_covers(const struct clock_sync *clock, int64_t base_us)
{
    return clock->measured && clock_same_base(clock->base_us, base_us);
}

int64_t clock_sync_correction(const struct clock_sync *clock, int64_t base_us)
{
    assert(clock->measured);

    if (clock_sync_covers(clock, base_us))
        return clock->correction_us;
    return choose_correction(0, clock->server_base_us - base_us, 0);
}
