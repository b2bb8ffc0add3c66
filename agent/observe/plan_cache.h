/* Keeps the plans that `auto` has asked for by offset, so that a server's workers, or the compilers of a
 * build, are not each planned anew. A plan is given only to processes that have the same principal, and the
 * same file mapped. */
#pragma once

#include "observe/plans.h"

/* The module's, emptied if it was last used for a process that is not alike. NULL if there is to be none. */
struct plan_cache *plan_cache_open(struct process *process, uint32_t module);

/* These accept NULL. A plan lasts until the cache is next opened. */
const struct plan *plan_cache_find(const struct plan_cache *cache, uint32_t function);
void plan_cache_add(struct plan_cache *cache, const struct plan *plan);
void plan_cache_destroy(struct plan_cache *cache);
