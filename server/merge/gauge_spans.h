/* For metrics that say how things stand rather than what happened: for how long each upload's values hold.
 *
 * A gauge holds for its upload's span. With no span it holds until the process's next upload, so that
 * processes that are scraped at different instants add up. One that is the last for a while holds as long as
 * the one before it did. A count since the process started holds until the process's next upload. */
#pragma once

#include "profile/profile.h"

struct gauge_spans;

/* Lives as long as the arena. */
struct gauge_spans *gauge_spans_create(struct arena *arena, const char *metric, enum aggregation aggregation);

/* A profile_visitor, which needs only totals. Give it the neighbours of every upload that has no span of its
 * own, and then call gauge_spans_sort, before gauge_spans_span. */
void gauge_spans_add_profile(void *gauge_spans, const struct profile *profile);
void gauge_spans_sort(struct gauge_spans *gauge_spans);

enum aggregation gauge_spans_aggregation(const struct gauge_spans *gauge_spans);

/* The part of its `within` for which an upload's values hold. It may be empty, as it is for a rollup. */
struct span gauge_spans_span(struct gauge_spans *gauge_spans, const struct profile *profile);

/* An average has this many more decimal places than its metric. */
#define AVERAGE_DECIMALS 3

/* Divides one value after another, and carries each remainder on, so that the results add up to their sum's.
 */
struct division {
    int64_t divisor;
    amount carried;
};

amount division_apply(struct division *division, amount value);
