/* The value sites that now see other values. */
#pragma once

#include "compare/difference.h"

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

struct value_shifts;

/* Lives in the comparison's arena. */
struct value_shifts *value_shifts_create(struct comparison *comparison);

void value_shifts_add(struct value_shifts *shifts, const struct profile *profile);

/* After the last profile. Returns how many tests it has made. */
size_t value_shifts_test(struct value_shifts *shifts);

/* An array of struct value_shift: those that are significant, the largest first. */
GArray *value_shifts_list(const struct value_shifts *shifts);
