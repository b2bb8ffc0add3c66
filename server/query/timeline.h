/* A metric over time, split by labels. What a profile adds to a sum lies at the instant when it starts; for
 * the other aggregations, see snapshots.h. */
#pragma once

#include "query/focus.h"
#include "query/shares.h"

/* In place of a label key. No label has it. */
#define TIMELINE_BY_SERVICE ""

struct timeline_builder;

/* Adds up profiles of one metric, over the paths that hold the focus; with NULL for that, it needs only their
 * totals. `keys` holds the label keys to split by, as const char *. Lives as long as the arena. */
struct timeline_builder *timeline_builder_create(struct arena *arena, struct focus *focus,
                                                 const GArray *keys);

/* The caller sets their snapshots, unless the metric is a sum. */
struct shares *timeline_shares(struct timeline_builder *builder);

/* A profile_visitor, for a builder. Each rollup must lie within one step. */
void timeline_add_profile(void *context, const struct profile *profile);

struct point {
    int64_t time_ms;
    double variance; /* See interval.h. */
    amount value;
};

struct timeline_series {
    const char *identity;      /* What series are sorted by. */
    const char *const *values; /* One for each key. */
    GArray *points; /* In order of time: one for each step in which a profile starts, or a gauge holds. */
};

struct timeline {
    int64_t from_ms, until_ms, step_ms, origin_ms;
    struct span with_strays; /* Of all the points: see dates.h. */
    amount total;
    double total_variance;
    GArray *series;
};

/* A gauge has a point for every step of its span, and so could have any number. */
#define MAX_GAUGE_POINTS 1000000

/* A round one that suits the range and the uploads. For this, rollups of any width will do. */
int64_t timeline_default_step(const struct timeline_builder *builder, struct span range);

/* An open end of the range becomes the data's. Steps start a whole number of their lengths from the origin,
 * so that they stay put as a range moves. */
MUST_USE bool timeline_finish(struct timeline_builder *builder, struct span range, int64_t step_ms,
                              int64_t origin_ms, struct timeline *out, GError **error);
