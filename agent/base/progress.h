/* A count of the steps that harvesting, naming and encoding have taken, by which another thread can tell a
 * slow reporter from a stuck one. Its CPU time would not do, since waiting for an allocator's lock can take
 * some. */
#pragma once

#include "base/base.h"

extern _Atomic uint64_t progress_steps;

/* For the reporter, or whoever is starting it. */
static inline void progress_note(void)
{
    STORE_RELAXED(progress_steps, LOAD_RELAXED(progress_steps) + 1);
}
