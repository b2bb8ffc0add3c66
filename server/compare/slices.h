/* The parts of a selection between which its noise is measured: the steps of time in which uploads of its
 * metric start, or else its whole runs. */
#pragma once

#include "compare/runs.h"

#define NO_SLICE UINT32_MAX

struct slices {
    int64_t metric_id, calls_id; /* The second is 0 if there is no such metric. */
    int64_t step_ms;
    GArray *extents; /* struct extent, in order of time. */
    struct extent whole;
    bool has_others, has_other_calls; /* Some uploads lack the metric; some of those have calls. */

    size_t run_count; /* Of the whole runs, if costs are divided by those. */

    /* For slices of runs; otherwise NULL and 0. */
    const struct runs *runs;
    const uint32_t *by_run;       /* Its slice, or NO_RUN if it is not whole. */
    const double *run_counts;     /* By slice. */
    const double *run_lengths_ms; /* By slice, summed. */
    int64_t run_ms;               /* How long those took together. */
};

/* With no slices yet, and the longest round step that is shorter than `above_ms`, or else 1 ms. */
struct slices slices_create(struct arena *arena, int64_t metric_id, int64_t calls_id, int64_t above_ms);

/* The same with a step that suits the span that `slices` have found. */
struct slices slices_for_span(struct arena *arena, const struct slices *slices);

/* Of the same selection as `slices`. Many runs share a slice with their neighbours. */
struct slices slices_of_runs(struct arena *arena, const struct slices *slices, const struct runs *runs);

/* A profile_visitor, for a scan of metric ids in which each rollup lies within one step. */
void slices_add_profile(void *context, const struct profile *profile);

/* Whether a shorter step could give them more that they need. */
bool slices_are_too_few(const struct slices *slices);

/* By slice of `current`: the one of `base` at the same time, or a whole number of days before or after; or
 * NO_SLICE. NULL unless nearly all on both sides have one. */
const uint32_t *slices_pair(struct arena *arena, const struct slices *base, const struct slices *current);

/* Whether the profile has a slice. One that arrived after they were made may not. */
bool slices_hold(const struct slices *slices, const struct profile *profile);

/* The slice of a profile that they hold. */
uint32_t slices_find(const struct slices *slices, const struct profile *profile);
