/* The time for which some gauge holds. A time with no data is not a time when the value was 0. */
#pragma once

#include "base/times.h"

struct coverage {
    GArray *spans;     /* struct span; in order and apart once joined. */
    GArray *before_ms; /* int64_t: for each, once joined, the length of those before it. */
};

/* Lives as long as the arena. */
struct coverage coverage_create(struct arena *arena);

/* In any order. It may be empty. */
void coverage_add(struct coverage *coverage, struct span span);
void coverage_join(struct coverage *coverage);

/* How much of `within` is covered, once it has been joined. */
int64_t coverage_ms(const struct coverage *coverage, struct span within);
