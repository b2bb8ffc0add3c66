/* Chooses what a comparison divides costs by, and cuts its sides into slices to suit. */
#pragma once

#include "compare/comparison.h"
#include "query/query.h"

/* As the user typed them. With neither, the data decide. */
struct basis_options {
    const char *basis; /* "run", "second" or NULL. */
    const char *per;   /* The function whose calls to divide by, or NULL. */
};

/* It adds to `caveats` (const char *) what a reader should know of the choice. */
MUST_USE bool basis_start_comparison(const struct query queries[SIDES], struct basis_options asked,
                                     struct merge *merge, GArray *caveats, struct comparison **out,
                                     GError **error);
