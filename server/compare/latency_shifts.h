/* The functions whose calls now take longer, or less long, from start to end. */
#pragma once

#include "compare/difference.h"
#include "merge/latency.h"

struct latency_shift {
    uint32_t function;
    struct latency sides[SIDES];
    struct difference mean; /* In ns. */
    double change;          /* Of that. */
    /* Of the mean or the geometric mean, whichever is the surer to have moved enough. It allows for all the
     * functions that were tested. */
    double p_value;
};

struct latency_shifts;

/* Lives in the comparison's arena. */
struct latency_shifts *latency_shifts_create(struct comparison *comparison);

void latency_shifts_add(struct latency_shifts *shifts, const struct profile *profile);

/* After the last profile. Returns how many tests it has made. */
size_t latency_shifts_test(struct latency_shifts *shifts);

/* An array of pointers to those that are significant: first the slower, and then the faster,
 * each by its ratio. */
GArray *latency_shifts_list(struct latency_shifts *shifts);
