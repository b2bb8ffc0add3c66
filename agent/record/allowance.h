/* What a patched function may spend before the governor next looks. One that goes past it is switched off
 * with the host's next sample, so a sudden surge of calls costs little, however late the collector is.
 *
 * The unit is about the time of a hook. Only the calls that are drawn for timing are charged, each for the
 * calls that it stands for.
 */
#pragma once

#include "base/base.h"

enum {
    FIRST_ALLOWANCE = 1 << 16,
    TIMED_CALL_HOOKS = 35,
    PATHS_CALL_HOOKS = 3,

    /* A function with sleds keeps its paths while it is called less often than this, or has had fewer calls.
     */
    RARE_CALLS_PER_S = 1000,
    RARE_CALLS = 2500,
    RARE_ALLOWANCE = RARE_CALLS * (TIMED_CALL_HOOKS + PATHS_CALL_HOOKS),
};

struct allowance {
    _Atomic uint32_t spent; /* added by the hooks, taken by the governor */
    _Atomic uint32_t limit;
    _Atomic uint8_t timing_shift, counting_shift; /* for draws at LEVEL_FLAT, and at LEVEL_COUNT */
};

static ALWAYS_INLINE bool allowance_is_spent(const struct allowance *allowance)
{
    return LOAD_RELAXED(allowance->spent) > LOAD_RELAXED(allowance->limit);
}

/* It has had more calls than the governor expected. */
static ALWAYS_INLINE bool allowance_is_running_out(const struct allowance *allowance)
{
    return LOAD_RELAXED(allowance->spent) > LOAD_RELAXED(allowance->limit) / 4;
}

/* For a hook that may use the shared memory. It uses no vector registers. */
void allowance_charge(struct allowance *allowance, unsigned timing_shift, unsigned call_hooks);
