/* Compiled to use no vector registers. */
#include "record/allowance.h"

#include "record/hooks.h"
#include "record/patches.h"
#include "record/this_process.h"

HOOK_PART void allowance_charge(struct allowance *allowance, unsigned timing_shift, unsigned call_hooks)
{
    if (allowance_is_spent(allowance))
        return;
    atomic_fetch_add_explicit(&allowance->spent, (call_hooks << timing_shift % 16) + TIMED_CALL_HOOKS,
                              memory_order_relaxed);
    if (!allowance_is_spent(allowance))
        return;
    STORE_RELAXED(LOAD_RELAXED(shared_now()->patches)->has_surge, true);
    atomic_fetch_or(&shared_now()->chores, CHORE_PATCHES);
}
