/* Which function answers for the cost of each path: the deepest on it that has changed, unless that is its
 * caller's doing. */
#pragma once

#include "compare/edges.h"

struct blame {
    const uint32_t *holders;     /* By path: a row of the changes, or NO_ROW. */
    const bool *is_spread_above; /* By row: see edges.h. */
};

/* `is_suspect` is by row, and says which have changed. */
struct blame blame_paths(struct arena *arena, const struct changes *changes, const struct edges *edges,
                         const bool *is_suspect);
