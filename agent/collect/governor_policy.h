/* The governor's arithmetic: what functions cost to count, and which to stop counting. */
#pragma once

#include "sources/patch/sleds.h"

enum {
    /* A function that is called less often than this is never dropped. */
    POLICY_SAFE_CALLS_PER_S = 1000,
    /* Nor is one that has had fewer in all, as in a burst at the start. They have cost under a millisecond.
     */
    POLICY_SAFE_CALLS = 2500,
};

/* Some stretch of time, over which the functions' `calls` and `slow_steps` were counted. */
struct window {
    uint64_t elapsed_ns;
    uint64_t cpu_ns;           /* of the process, counting included */
    uint64_t hook_ps;          /* overhead_hook_ps() */
    uint32_t budget_permyriad; /* not 0 */
};

uint64_t policy_cost_ns(uint64_t calls, uint64_t slow_steps, uint64_t hook_ps);

/* Whether that much is more than the window allows. */
bool policy_is_too_costly(const struct window *window, uint64_t cost_ns);

enum verdict {
    VERDICT_AFFORDABLE,
    VERDICT_DROPPED,
    VERDICT_TOO_SOON, /* too costly, but no function has been called often enough to drop */
};

/* If the functions cost too much, sets `is_dropped` on the hottest and shortest until the rest are well
 * within the budget. */
enum verdict policy_drop(struct sled_function *functions, uint32_t count, const struct window *window);
