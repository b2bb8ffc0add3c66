/* A selection's time, cut into steps. Those in which uploads of its metric start are its slices. */
#pragma once

#include "profile/profile.h"

/* Enough to judge noise by. A step is round, so there can be some three times as many. */
#define WANTED_SLICES 16

struct slices {
    int64_t metric_id, calls_id; /* The second is 0 if there is no such metric. */
    int64_t step_ms;
    GArray *extents; /* struct extent, in order of time. */
    struct extent whole;
    bool has_others, has_other_calls; /* Some uploads lack the metric; some of those have calls. */
};

/* With no slices yet, and the longest round step that is shorter than `above_ms`, or else 1 ms. */
struct slices slices_create(struct arena *arena, int64_t metric_id, int64_t calls_id, int64_t above_ms);

/* A profile_visitor, for a scan of metric ids in which each rollup lies within one step. */
void slices_add_profile(void *context, const struct profile *profile);

/* Whether a shorter step could give them more that they need. */
bool slices_are_too_few(const struct slices *slices);

/* Whether the profile has a slice. One that arrived after they were made may not. */
bool slices_hold(const struct slices *slices, const struct profile *profile);

/* The slice of a profile that they hold. */
uint32_t slices_find(const struct slices *slices, const struct profile *profile);
