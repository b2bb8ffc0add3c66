/* Value profiles, merged so that their error bounds still hold. */
#pragma once

#include "merge/callees.h"
#include "merge/merge.h"
#include "merge/sites.h"

struct values_builder;

/* Takes what was recorded in the merge's focus or below it, and all that was in one of `callees`. Unless
 * `wanted` is NULL, it is a site's name, an operation, or FILE:LINE. Lives in the merge's arena. */
struct values_builder *values_builder_create(struct merge *merge, const struct callees *callees,
                                             const char *wanted);

/* A profile_visitor. */
void values_add_profile(void *builder, const struct profile *profile);

/* The true count lies in [count - error, count]. */
struct value_count {
    const char *value; /* Printable. */
    uint32_t function; /* For a target; otherwise NO_FUNCTION. */
    amount count, error;
};

/* A listed value as bytes that are the same in every profile; and from those, with a NUL after them, its
 * name. */
void value_append_key(GString *key, struct merge *merge, const struct stacks *stacks,
                      const struct value_summary *summary, size_t row);
struct value_count value_name_key(struct merge *merge, enum value_kind kind, const char *bytes);

/* The weights of the size buckets from `first` on. A caller's values mostly lie in a few. */
struct histogram {
    unsigned first, count;
    amount *weights;
};

/* What a site saw: in all, or under one caller. */
struct spread {
    amount count;
    amount floor; /* No value that `top` lacks was seen more often. */
    GArray *top;  /* struct value_count, largest first. */
    struct histogram histogram;
};

struct function_spread {
    const char *name;
    uint32_t function;
    struct spread spread;
};

struct site {
    uint32_t number;
    struct site_name is;
    struct spread spread;
    bool has_other_callers; /* It is in one of the callees, and not all of its values need be the focus's. */

    /* Both are of struct function_spread, largest first. */
    GArray *functions; /* The innermost on its paths. They have only counts. */
    GArray *callers;   /* Of the function that it is in. */
};

struct values {
    /* struct site: those that the source names, by name; then the others, largest first. */
    GArray *sites;
    size_t site_count;      /* With those that were left out. */
    size_t sites_elsewhere; /* With nothing in or below the focus. */
};

/* Keeps the `max_sites` largest of the sites that have a location, and for each site `limit` values and
 * callers. */
struct values values_finish(struct values_builder *builder, size_t max_sites, size_t limit);

/* Fails if there were sites, in focus or not, and none was the one wanted. */
MUST_USE bool values_check_wanted(const struct values_builder *builder, GError **error);
