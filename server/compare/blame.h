/* Which function answers for the cost of each path: the deepest on it that has changed, unless that is its
 * caller's doing. */
#pragma once

#include "compare/changes.h"

/* By path, a row of the changes or NO_ROW. `is_suspect` is by row, and says which have changed. */
const uint32_t *blame_paths(struct arena *arena, const struct changes *changes, const bool *is_suspect);
