/* How a sender with a wrong clock still gets right dates. With each attempt at an upload it says what time it
 * is by the clock that dated that upload, and the server moves the upload by the difference from its own. So
 * a backlog keeps its age, and the upload's bytes and id never change.
 *
 * A clock may be set right while an upload waits. So the sender notes how far the date was from
 * CLOCK_BOOTTIME, which nobody can set, and tells the time by that. */
#pragma once

#include <stdint.h>
#include <time.h>

/* In Unix milliseconds. */
#define SENT_HEADER "Emberline-Sent"

static inline int64_t clock_ms(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

/* When the machine started, by the date as it is now set. */
static inline int64_t boot_date_ms(void)
{
    return clock_ms(CLOCK_REALTIME) - clock_ms(CLOCK_BOOTTIME);
}

/* What time it is by a clock that once gave that date. */
static inline int64_t time_by_boot_date_ms(int64_t boot_ms)
{
    return boot_ms + clock_ms(CLOCK_BOOTTIME);
}

/* How far to move the dates of a sender whose clock seems to be `ahead_ms` ahead. A small difference is left
 * alone; time on the way makes a clock seem behind. Whole seconds let its spans still meet end to end. */
static inline int64_t clock_correction_ms(int64_t ahead_ms)
{
    if (ahead_ms <= 2000 && ahead_ms >= -30000)
        return 0;
    return -((ahead_ms + (ahead_ms > 0 ? 500 : -500)) / 1000 * 1000);
}
