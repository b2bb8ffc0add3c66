/* What the comparing endpoints share: a second selection in the base_ parameters, and what to divide by.
 */
#pragma once

#include "api/v1/query.h"
#include "compare/latency_shifts.h"
#include "compare/value_shifts.h"

struct sides {
    struct query queries[SIDES];
    struct comparison *comparison;
    GArray *caveats; /* const char *: sentences on how the sides were read. */
    /* NULL unless they were asked for. */
    struct latency_shifts *latencies;
    struct value_shifts *values;
};

/* Reads both selections, and finishes the comparison. `sides` stays where it is until the arena is cleared.
 */
MUST_USE bool sides_compare(struct sides *sides, struct request *request, struct arena *arena,
                            bool with_shifts, GError **error);

/* Opens the reply's object, and says what was compared. */
void sides_write_header(const struct sides *sides);

/* Such as "per call of handle". */
const char *sides_describe_basis(const struct sides *sides);
