/* Counts calls by patching code while the host runs: clang's XRay sleds, and functions that the collector has
 * planned. The collector's governor says which. */
#pragma once

#include "record/hooks.h"
#include "sources/source.h"

extern const struct source patch_source;

/* Code has been loaded, and none of it has run. If any of it may be pinned, has the collector look at it, and
 * carries out the orders. `catch_up` returns false if the collector does not answer. */
void patch_new_code(bool (*catch_up)(void));

/* Where the agent's code is. Set before anything is patched. */
extern struct mapping patch_own_code __attribute__((visibility("hidden")));

static ALWAYS_INLINE bool patch_is_own_code(uintptr_t address)
{
    return address - patch_own_code.start < patch_own_code.end - patch_own_code.start ||
           hook_contains(address);
}

/* The rest is for a recorder that comes and goes: see agent/attached. Under the registry's lock. */

/* In place of the source's `init` and `start`. */
void patch_begin_lease(bool may_plan, uint32_t budget_permyriad);

/* Switches every function off, and forgets what was wanted of it. With `is_gap`, the collector is told that
 * calls have been missed. */
void patch_withdraw(bool is_gap);

/* A while after that: puts back all the other bytes that have changed. */
void patch_restore(void);

/* While this is 0, only a hook that has begun on its recorder can be using the shared memory. */
extern atomic_uint patch_slow_steps_running __attribute__((visibility("hidden")));
extern bool patch_may_lose_memory __attribute__((visibility("hidden"))); /* to be set first */
