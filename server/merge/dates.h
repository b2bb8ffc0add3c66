/* When a service's data is from. A few uploads with a date far from the rest, as from a clock that was wrong,
 * would squeeze all the others into one point of a chart. So those count, but do not set its range. */
#pragma once

#include "base/times.h"

/* Lives as long as the arena. */
struct dates *dates_create(struct arena *arena);

/* The span is one upload's, or lies within one rollup. */
void dates_add(struct dates *dates, struct span span, uint64_t uploads);

/* Both are empty if nothing has been added. */
struct span dates_all(const struct dates *dates);
struct span dates_without_strays(const struct dates *dates);
