/* A tree seen by function: the ranking, and one function's callers and callees.
 *
 * A `total` is the value of the paths that hold something. Each path counts once, however often recursion
 * puts that thing on it. */
#pragma once

#include "merge/tree.h"

struct function_sums {
    uint32_t function;
    bool inlined; /* All its frames were. */
    float self_variance, total_variance;
    amount self, total;
    amount counted_total; /* The part of the total that its calls account for, or UNKNOWN_SUM. */
    struct calls calls;
    amount outermost_calls; /* Those that were not within another of its own, or UNKNOWN_SUM. */
};

enum top_order {
    TOP_BY_SELF,
    TOP_BY_TOTAL,
    TOP_BY_CALLS,
};

struct top {
    GArray *rows; /* struct function_sums, largest first: those that match and have a value or calls. */
    amount matched_total;
    float matched_variance;
};

/* `search` may be NULL. */
struct top top_rank(struct arena *arena, const struct tree *tree, enum top_order order, const char *search);

struct neighbours {
    struct function_sums own;
    /* struct function_sums, largest total first. Each is of the calls between the two functions. */
    GArray *callers, *callees;
};

struct neighbours top_neighbours(struct arena *arena, const struct tree *tree, uint32_t function);
