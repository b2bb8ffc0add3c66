/* Loads the planner (plan/planner.h) into the calling process, for good. */
#pragma once

#include "plan/planner.h"

/* It is looked for in `folder`, which is relative to the file that this code is in, and then by the loader.
 * With NULL, only the loader is asked. Returns NULL if it cannot be had, and sets `*failure` to a clause that
 * lasts until the next call. */
const struct planner *planner_library_load(const char *folder, const char **failure);
