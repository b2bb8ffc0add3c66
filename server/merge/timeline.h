/* A metric over time, split by labels. What an upload adds to a sum is spread evenly over its span; for the
 * other aggregations, see gauge_spans.h. */
#pragma once

#include "merge/focus.h"
#include "merge/groups.h"
#include "merge/readings.h"
#include "merge/shares.h"

struct timeline_builder;

/* Adds up profiles of one metric, over the paths that hold the focus; with NULL for that, it needs only their
 * totals. `keys` holds the label keys to split by, as const char *. Lives as long as the arena. */
struct timeline_builder *timeline_builder_create(struct arena *arena, struct focus *focus,
                                                 const GArray *keys);

/* The caller sets their gauge_spans, unless the metric is a sum. */
struct shares *timeline_shares(struct timeline_builder *builder);

/* A profile_visitor, for a builder. Each rollup must lie within one step. */
void timeline_add_profile(void *context, const struct profile *profile);

/* After those: the times before and after the range whose uploads have a part in its first and last steps.
 * Either may be empty. Their profiles go to timeline_add_margin. */
void timeline_find_margins(const struct timeline_builder *builder, struct span range, struct steps steps,
                           struct span margins[2]);
void timeline_add_margin(void *context, const struct profile *profile);

struct timeline_series {
    const char *identity;      /* What series are sorted by. */
    const char *const *values; /* One for each key. */
    /* In order of time: one for each step that an upload covers. A sum's last can lie past the range. */
    GArray *points;
    /* What the steps at the range's ends lack: the parts of the margins' uploads, and an estimate of those
     * that are pending. */
    GArray *missing;
};

struct timeline {
    int64_t from_ms, until_ms;
    struct steps steps;
    struct span with_strays; /* Of all the points: see dates.h. */
    amount total;
    double total_variance;
    GArray *series;
};

/* An upload has a point for every step of its span, and so could have any number. A sum's first is not
 * counted.
 */
#define MAX_EXTRA_POINTS 1000000

/* A round one that suits the range and the uploads. For this, rollups of any width will do. */
int64_t timeline_default_step(const struct timeline_builder *builder, struct span range);

/* An open end of the range becomes the data's. */
MUST_USE bool timeline_finish(struct timeline_builder *builder, struct span range, struct steps steps,
                              struct timeline *out, GError **error);
