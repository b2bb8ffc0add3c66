/* pprof's values, and its sums of them, are 64-bit integers. Ours have 128 bits and may have decimals. */
#pragma once

#include "export/export.h"

struct pprof_values {
    const int64_t *by_path;
    const char *unit;
    const char *note; /* Says how they were scaled or rounded; NULL if they were not. */
};

/* Decimals are kept by a unit such as "e-3" or "e-3 cycles", which pprof prints right after each number. Only
 * what is far below any measurement's precision is rounded: an average to whole bytes or nanoseconds, and
 * over 292 years of time to a coarser unit. Fails on anything else that is too large. The result is in the
 * arena. */
MUST_USE bool pprof_scale(struct arena *arena, const struct subject *subject, const struct merge *merge,
                          struct pprof_values *out, GError **error);
