/* Estimates what recording costs the host, and says so when that is much. */
#pragma once

#include "collect/batch.h"

/* Sets the overhead in the health of a named batch, and posts a WARNING_OVERHEAD if it passes 10%.
 * The estimate is the number of calls times overhead_hook_ps(): a floor, since it cannot see what the hooks
 * keep the compiler from doing. Sleds have the governor's estimate instead. */
void overhead_review(struct batch *batch);

/* What the entry and exit hooks take with warm caches, measured on first use. The calling thread must be
 * ignored, and the memory budget have room. */
uint64_t overhead_hook_ps(void);
