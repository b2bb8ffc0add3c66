/* Value profiles, merged so that their error bounds still hold. */
#pragma once

#include "query/merge.h"

struct values_builder;

/* Takes what was recorded in the merge's focus or below it, at the site called `site` or with NULL at any.
 * Lives in the merge's arena. */
struct values_builder *values_builder_create(struct merge *merge, const char *site);

/* A profile_visitor. */
void values_add_profile(void *builder, const struct profile *profile);

/* The true count lies in [count - error, count]. */
struct value_count {
    const char *value; /* Printable. */
    uint32_t function; /* For a target; otherwise NO_FUNCTION. */
    amount count, error;
};

struct function_count {
    const char *name;
    uint32_t function;
    amount count;
};

struct site {
    const char *name; /* Printable. */
    enum value_kind kind;
    amount count;
    amount floor;      /* No value that `top` lacks was seen more often. */
    GArray *top;       /* struct value_count, largest first. */
    GArray *functions; /* struct function_count, largest first: the innermost that it was recorded in. */
    amount buckets[SIZE_BUCKETS];
};

/* An array of struct site, sorted by name, each with at most `limit` values. */
GArray *values_finish(struct values_builder *builder, size_t limit);

/* The names of all the sites that the profiles had, taken or not, as sorted const char *. */
GArray *values_site_names(const struct values_builder *builder);

/* Where a bucket above 0 starts, and so where the one before it ends. Takes SIZE_BUCKETS too. */
amount size_bucket_start(unsigned bucket);
