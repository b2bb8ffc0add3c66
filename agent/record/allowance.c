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
    /* A signal handler may have forked in the middle of the hook, and this be the child. */
    struct shared *shared = allowance_is_spent(allowance) ? shared_now() : NULL;
    struct shared_patches *patches = shared ? LOAD_RELAXED(shared->patches) : NULL;
    if (!patches)
        return;
    STORE_RELAXED(patches->has_surge, true);
    atomic_fetch_or(&shared->chores, CHORE_PATCHES);
}
