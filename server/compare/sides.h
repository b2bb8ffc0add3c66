/* Reads two queries into a comparison. */
#pragma once

#include "compare/basis.h"
#include "compare/latency_shifts.h"
#include "compare/value_shifts.h"

struct sides {
    /* The caller sets these: */
    struct query queries[SIDES]; /* On one snapshot: see query_fork. */
    struct basis_options asked;
    bool same_labels; /* They differ in their ranges alone. */

    struct comparison *comparison;
    GArray *caveats; /* const char *: sentences on how the sides were read. */
    bool reads_costs;
    /* NULL unless they were asked for. */
    struct latency_shifts *latencies;
    struct value_shifts *values;
};

/* Reads both selections, and finishes the comparison. `sides` stays where it is until the arena is cleared.
 */
MUST_USE bool sides_compare(struct sides *sides, bool with_shifts, GError **error);

/* Reads only `values`: those in `function` and below it, or with NULL all. The comparison has its slices and
 * no costs. */
MUST_USE bool sides_read_values(struct sides *sides, const char *function, GError **error);
