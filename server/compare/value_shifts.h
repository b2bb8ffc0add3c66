/* The value sites that now see other values. */
#pragma once

#include "compare/difference.h"
#include "merge/values.h"

/* A site is known by its name or, since lines move between builds, by its operation and function. */
struct value_shift {
    const char *name;  /* Printable, like all its text. */
    const char *site;  /* Its name or its operation. */
    uint32_t function; /* That it is in; for a named site, the counted one that it was seen in most. May be
                          none. */

    /* What has gained or lost the most: one value, or with `is_range` all the integers from it up. */
    const char *value;
    bool is_range;
    struct difference share; /* Its p-value allows for all the values that were tested. */
};

/* One site on both sides. Its shares are not tested. */
struct site_shift {
    const char *name;
    const char *operation; /* NULL for a site that the source names. */
    enum value_kind kind;
    GArray *values; /* struct value_shift: single values, the largest change first. */
    struct histogram histograms[SIDES];
};

struct value_shifts;

/* Lives in the comparison's arena. If its merge has a focus, this takes the same values as
 * values_builder_create, and needs `callees`; otherwise that is NULL. */
struct value_shifts *value_shifts_create(struct comparison *comparison, const struct callees *callees);

void value_shifts_add(struct value_shifts *shifts, const struct profile *profile);

/* After the last profile. Returns how many tests it has made. */
size_t value_shifts_test(struct value_shifts *shifts);

/* An array of struct value_shift: those that are significant, the largest first. */
GArray *value_shifts_list(const struct value_shifts *shifts);

/* In place of the two above. An array of struct site_shift: the sites that both sides have, in the same order
 * but whether or not their change is significant, each with up to `max_values` values. */
GArray *value_shifts_by_site(struct value_shifts *shifts, size_t max_sites, size_t max_values);
