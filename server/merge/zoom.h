/* Which paths of a merge a zoom leaves out. */
#pragma once

#include "merge/merge.h"

/* By path: whether it is off the way to `zoom`, and not below it. */
bool *zoom_hide_others(struct arena *arena, const struct merge *merge, uint32_t zoom);

/* Of a path's callees, the largest first and then by name: `count` of them after the first `skip`. */
struct callee_range {
    size_t skip, count;
};

/* Also hides the callees outside the range, with all below them. Returns how many there are in all, not
 * counting those with no size. */
size_t zoom_hide_callees(const struct merge *merge, uint32_t zoom, const amount *sizes,
                         struct callee_range range, bool *is_hidden);
