/* One function's value by source line. */
#pragma once

#include "merge/focus.h"
#include "merge/shares.h"

/* Callers use the first part. */
struct lines {
    struct shares shares;               /* The caller sets its gauge_spans, unless the metric is a sum. */
    const struct module *without_dwarf; /* One that the function would have lines in, given DWARF; or NULL. */

    struct arena *arena;
    struct focus focus;
    GArray *selves;    /* amount, by line. */
    GArray *variances; /* double, by trail. Empty unless the metric is an estimate. */
};

/* Lives as long as the arena. The frames have lines. */
struct lines *lines_create(struct arena *arena, struct frames *frames, uint32_t function);

/* A profile_visitor, for profiles with one metric. */
void lines_add_profile(void *context, const struct profile *profile);

struct line_sums {
    struct source_line at; /* With a NULL file, for all that has no line. */
    amount self;
    amount total; /* With what was called or inlined there. Each path counts once. */
    double total_variance;
};

/* Once, after the last profile: an array of struct line_sums, largest total first, and the one with no line
 * last. */
GArray *lines_rank(struct lines *lines);
