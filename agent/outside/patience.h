/* How long the collector waits for something that a host can hold up. Each wait in vain halves the next, so
 * that many of them cost little more than two. */
#pragma once

#include "base/clock.h"

#define PATIENCE_LEAST_NS (20 * MILLISECOND_NS)
#define PATIENCE_RECOVERY_NS (60 * SECOND_NS)

/* Starts zeroed, but for the first. */
struct patience {
    uint64_t full_ns;
    unsigned halvings;
    uint64_t lost_ns; /* when it last waited in vain */
};

static inline uint64_t patience_deadline_ns(struct patience *patience)
{
    uint64_t now_ns = clock_now_ns();
    if (now_ns - patience->lost_ns > PATIENCE_RECOVERY_NS)
        patience->halvings = 0;
    return now_ns + (patience->full_ns >> patience->halvings);
}

static inline void patience_lose(struct patience *patience)
{
    patience->lost_ns = clock_now_ns();
    patience->halvings += patience->full_ns >> patience->halvings > 2 * PATIENCE_LEAST_NS;
}
