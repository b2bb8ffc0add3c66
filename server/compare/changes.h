/* How each function's cost has changed, and why. */
#pragma once

#include "compare/difference.h"

enum cause {
    CAUSE_UNKNOWN,
    CAUSE_MORE_CALLS,
    CAUSE_FEWER_CALLS,
    CAUSE_SLOWER,
    CAUSE_FASTER,
    CAUSE_NEW,
    CAUSE_GONE,
};

/* The first takes in its callees. The others show changes that cancel in the first, or are lost in it. */
enum measure {
    MEASURE_COST,
    MEASURE_PER_CALL,
    MEASURE_SELF,
    MEASURES
};

struct change {
    uint32_t function;
    uint32_t replaces; /* The function that it is compared with, if that had another name; or NO_FUNCTION. */
    union {
        struct difference measures[MEASURES];
        struct {
            struct difference cost, per_call, self;
        };
    };
    double tests; /* What its p-values are multiplied by, to allow for the other functions. */
    enum cause cause;
    /* These hold if both sides have exact counts, or estimates. The two parts add up to the change in cost.
     */
    bool is_split;
    double doubt; /* As in estimates_doubt. */
    double calls[SIDES], from_calls, from_each_call;

    const double *costs, *counts, *selves; /* By slice. */
};

struct changes {
    struct comparison *comparison;
    size_t count, tests;
    struct change *items;     /* Of the functions that cost enough to be worth a look. */
    const uint32_t *rows;     /* By function: its place among the items, or NO_ROW. */
    const bool *is_one_sided; /* By function: it has a cost on only one side. */
    const bool *is_outermost; /* By path: its last function is not on it before. */
};

/* In the arena of the comparison, which is finished. */
struct changes changes_find(struct comparison *comparison);

static inline uint32_t changes_row_of(const struct changes *changes, uint32_t path)
{
    return path ? changes->rows[merge_leaf(changes->comparison->merge, path)] : NO_ROW;
}

static inline bool change_is_by_calls(const struct change *change)
{
    return change->cause == CAUSE_MORE_CALLS || change->cause == CAUSE_FEWER_CALLS;
}

/* The chance that noise alone would move some function so far. */
double change_p_value(const struct change *change, enum measure measure);

bool change_is_significant(const struct change *change, enum measure measure);

/* By function: the new one that has replaced it, or else itself. That is one that has its name in another
 * scope or with other parameters, or has its main caller and costs about as much. `costs` are by function
 * too. */
const uint32_t *renames_find(struct arena *arena, const struct comparison *comparison,
                             const double (*costs)[SIDES]);
