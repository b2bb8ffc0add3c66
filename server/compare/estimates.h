/* The calls that were not counted, on both sides of a comparison and slice by slice. */
#pragma once

#include "compare/noise.h"
#include "compare/sparse_table.h"
#include "merge/counts.h"

/* Callers read the first part. */
struct estimates {
    struct counts *sides[SIDES];

    struct sparse_table missed_calls, other_cpu_ns; /* By function. */
    uint32_t slice;                                 /* Of the profiles whose tallies wait for a flush. */
};

/* Lives as long as the arena. The counts are new, and share their frames. */
struct estimates *estimates_create(struct arena *arena, struct counts *const sides[SIDES],
                                   size_t slice_count);

/* Tallies it for that side's counts. Finish those before the other side is read. */
void estimates_add_profile(struct estimates *estimates, enum side side, uint32_t slice,
                           const struct profile *profile);

/* Once both are finished: marks as partial the functions that one side patched, and the other ran but did not
 * count. */
void estimates_mark_one_sided(const struct estimates *estimates);

/* Whether a difference between the sides' `calls` may only be one in what was counted, or under which
 * callers.
 */
bool estimates_spoil_calls(const struct estimates *estimates);

/* The standard deviation of the share by which the ratio of the sides' counts is off: 0 if both are exact,
 * and infinite if one is partial and has no estimate. The function may have another number on each side. */
double estimates_doubt(const struct estimates *estimates, const uint32_t functions[SIDES]);
