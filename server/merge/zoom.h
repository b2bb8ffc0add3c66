/* Zooming: how a request names a path of a merge, and which paths that leaves out. */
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

/* Short names for call paths, which hold across ranges, metrics and builds. A path itself can be megabytes
 * long. */
#define PATH_ID_DIGITS 12

/* By path: a hash of the names of its functions. In the merge's arena. */
const uint64_t *path_ids_create(const struct merge *merge);

/* False if `text` is not one in hexadecimal. */
bool path_id_parse(const char *text, uint64_t *id);
void path_id_format(uint64_t id, char text[PATH_ID_DIGITS + 1]);
