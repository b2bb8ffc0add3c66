/* A metric over time, split by labels. A profile's whole value lies at the instant when it starts. */
#pragma once

#include "query/merge.h"

struct timeline_builder;

/* Adds up the merge's metric, over the paths that hold its focus; with no focus it needs only the metrics'
 * totals. `keys` holds the label keys to split by, as const char *. Lives in the merge's arena. */
struct timeline_builder *timeline_builder_create(struct merge *merge, const GArray *keys);

/* A profile_visitor, for a builder. */
void timeline_add_profile(void *context, const struct profile *profile);

struct point {
    int64_t time_ms;
    amount value;
};

struct timeline_series {
    const char *identity;      /* What series are sorted by. */
    const char *const *values; /* One for each key. */
    GArray *points;            /* In order of time: one for each step in which a profile starts. */
};

struct timeline {
    int64_t from_ms, until_ms, step_ms;
    amount total;
    GArray *series;
};

/* An open end of the range becomes the data's. A step of 0 asks for a round one that suits the range and
 * the uploads. Steps start at multiples of their length, so that they stay put as a range moves. */
struct timeline timeline_finish(struct timeline_builder *builder, int64_t from_ms, int64_t until_ms,
                                int64_t step_ms);
