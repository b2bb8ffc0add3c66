/* How each function's cost, with that of its callees, has changed, and why. */
#pragma once

#include "compare/comparison.h"

enum cause {
    CAUSE_UNKNOWN,
    CAUSE_MORE_CALLS,
    CAUSE_FEWER_CALLS,
    CAUSE_SLOWER,
    CAUSE_FASTER,
    CAUSE_NEW,
    CAUSE_GONE,
};

struct change {
    uint32_t function;
    struct difference cost;
    enum cause cause;
    bool is_counted; /* On some path, if only in part. */
    /* These hold if both sides have exact counts. The two parts add up to the change in cost. */
    bool is_split;
    double calls[SIDES], from_calls, from_each_call;

    const double *costs, *counts; /* By slice. */
};

struct changes {
    struct comparison *comparison;
    size_t count, tests;
    struct change *items;     /* Of the functions that cost enough to be worth a look. */
    const uint32_t *rows;     /* By function: its place among the items, or NO_ROW. */
    const bool *is_outermost; /* By path: its last function is not on it before. */
};

/* In the arena of the comparison, which is finished. */
struct changes changes_find(struct comparison *comparison);

static inline uint32_t changes_row_of(const struct changes *changes, uint32_t path)
{
    return path ? changes->rows[merge_leaf(changes->comparison->merge, path)] : NO_ROW;
}
