/* What one stored vector adds to a result, whatever its metric's aggregation and whether or not it is a
 * rollup's. A gauge's result is then to be divided by the time that is covered. */
#pragma once

#include "merge/coverage.h"
#include "merge/gauge_spans.h"

/* Set the first two; `gauge_spans` is NULL for a sum. */
struct shares {
    struct gauge_spans *gauge_spans;
    struct coverage coverage;
    /* The time that the values are from. Counts since process start have only that of the last. */
    bool has_period;
    struct period period;
};

/* What to multiply the vector's values by. `held` is what gauge_spans_span gives for the profile. Unless the
 * result is 0, the vector's times are noted. */
int64_t shares_add(struct shares *shares, const struct profile *profile, const struct metric *metric,
                   struct span held);

/* gauge_spans_span, or for a sum nothing. */
struct span shares_held(const struct shares *shares, const struct profile *profile);

enum aggregation shares_aggregation(const struct shares *shares);

/* For a gauge, after the last vector: joins the coverage, and returns what to divide by. */
int64_t shares_finish(struct shares *shares);

/* After the last vector: turns an array of a gauge's sums into averages, and leaves any other's as it is. */
void shares_divide(struct shares *shares, GArray *sums);

/* The same for their variances, which are doubles. */
void shares_divide_variances(struct shares *shares, GArray *variances);
