/* Where a text occurs in the names on a merge's paths. */
#pragma once

#include "merge/merge.h"

/* By function: whether one of its names holds the text, in any case. */
const bool *search_functions(struct arena *arena, struct functions *functions, const char *text);

/* By path: how much of its size is on paths that have a match in its last frame or below it. */
const amount *search_sizes(struct arena *arena, const struct merge *merge, const bool *is_match,
                           const amount *sizes);

struct match {
    uint32_t path;
    bool is_nested; /* In another match. */
    uint64_t id;
    amount size;
};

/* Of struct match: the paths that end in one, have a size and are not hidden, but for a function's calls of
 * itself. Those that are not nested come first, and then the larger. It stops short if the thread's budget
 * does. */
GArray *search_list(struct arena *arena, const struct merge *merge, const bool *is_match, const amount *sizes,
                    const uint64_t *ids, const bool *is_hidden);

/* In a merge that is finished: sets to 0 the own value of each path that holds no match. */
void search_drop_others(struct merge *merge, const bool *is_match);
