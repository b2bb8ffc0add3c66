/* Chooses what a comparison divides costs by, and cuts its sides into slices to suit. */
#pragma once

#include "api/v1/query.h"
#include "compare/comparison.h"

/* By the parameters `basis` and `per`, or else by the data. It adds to `caveats` (const char *) what a reader
 * should know of the choice. */
MUST_USE bool basis_start_comparison(const struct query queries[SIDES], struct merge *merge, GArray *caveats,
                                     struct comparison **out, GError **error);
