/* Chooses the functions that `--count auto` counts: those that samples have shown to hold some of the time.
 */
#pragma once

#include "collect/patched.h"
#include "unwind/row_cache.h"

#define PLANNING_PART 0.2 /* of the budget */

/* Starts zeroed. */
struct hot_functions {
    double time_ns; /* of all samples, with old ones forgotten as the functions' are */
    uint32_t samples, reviewed_samples, chosen;
    bool has_taken_whole;
};

/* The frames are `stride_bytes` apart. */
void hot_functions_add_sample(struct hot_functions *hot, struct patched *patched,
                              const struct location *frames, size_t stride_bytes, size_t depth,
                              uint64_t weight_ns);

/* Plans and orders more, hottest first and as the budget allows, and gives up those that have gone cold.
 * Returns how many it has taken. */
unsigned hot_functions_review(struct hot_functions *hot, struct patched *patched);

/* Orders all the functions of a small program that has yet to start, so that a short run is counted exactly.
 */
void hot_functions_take_whole(struct hot_functions *hot, struct patched *patched);

static inline double hot_functions_share(const struct hot_functions *hot, const struct known_function *known)
{
    return hot->time_ns > 0 ? known->time_ns / hot->time_ns : 0;
}
