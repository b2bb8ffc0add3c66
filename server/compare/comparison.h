/* Two selections of one metric, laid over each other path by path and slice by slice. docs/compare.md
 * describes what is made of them. */
#pragma once

#include "compare/ledger.h"
#include "compare/noise.h"
#include "compare/slices.h"
#include "query/merge.h"

/* What "significant" takes: of noise alone passing any of a comparison's tests, and of the change itself. */
#define FAMILY_P_VALUE 0.01
#define LEAST_CHANGE 0.1

enum side {
    BASE,
    CURRENT,
    SIDES
};

/* What costs are divided by. */
enum basis {
    BASIS_PROCESS_SECOND,
    BASIS_PROCESS, /* For a gauge. */
    BASIS_UPLOAD,  /* Where uploads have no spans. */
    BASIS_CALL,
};

/* About what finishing a comparison, and finding its changes, takes for each path. */
#define COMPARISON_PATH_BYTES 64

/* Callers read it. Slices are numbered through the base's and on through the current's. */
struct comparison {
    struct arena *arena;
    struct merge *merge; /* It has the paths of both sides, and no values. */
    struct slices sides[SIDES];
    size_t slice_count;
    enum side reading; /* The caller sets it before each scan. */

    enum basis basis;
    uint32_t per;               /* The function, for BASIS_CALL. */
    double *exposures;          /* By slice. */
    struct ledger costs, calls; /* By path. A cost is its own, in the metric's unit. */
    double least_value;
    bool lacks_spans; /* Some uploads of the metric have none. */

    /* Once it is finished: */
    const double *selves[SIDES], *totals[SIDES]; /* By path, for each unit of exposure. */
    double quantum;                              /* About what one sample adds to the metric. */
};

/* Lives in the merge's arena. */
struct comparison *comparison_create(struct merge *merge, const struct slices sides[SIDES], bool is_gauge);

/* Whether the side that is being read can take no rollups: because it counts uploads for itself, or because a
 * rollup's calls would include those of processes that did not record the metric. */
bool comparison_needs_uploads(const struct comparison *comparison);

/* A profile_visitor. */
void comparison_add_profile(void *context, const struct profile *profile);

/* Of a profile of the side that is being read. */
uint32_t comparison_slice(const struct comparison *comparison, const struct profile *profile);

static inline enum side comparison_side_of(const struct comparison *comparison, size_t slice)
{
    return slice < comparison->sides[BASE].extents->len ? BASE : CURRENT;
}

double comparison_exposure(const struct comparison *comparison, enum side side);

/* Divides by a function's calls instead. Fails unless both sides have exact counts of some. */
MUST_USE bool comparison_set_per(struct comparison *comparison, uint32_t function, GError **error);

void comparison_finish(struct comparison *comparison, const char *unit);

static inline bool comparison_has_both(const struct comparison *comparison)
{
    return comparison->totals[BASE][0] != 0 && comparison->totals[CURRENT][0] != 0;
}

/* Why nothing in it can be significant; NULL if it has enough data. */
const char *comparison_shortage(const struct comparison *comparison);

/* A rate on both sides. */
struct difference {
    double rates[SIDES];
    double p_value; /* Of this test alone. */
};

/* Both arrays are by slice. The amounts are of samples of `quantum` each, out of a rate of `whole`; with a
 * quantum of 0 they are exact. */
struct difference comparison_test(const struct comparison *comparison, const double *amounts,
                                  const double *exposures, double whole, double quantum);

/* The same for a part of the metric. */
struct difference comparison_test_cost(const struct comparison *comparison, const double *costs);

static inline double difference_size(struct difference difference)
{
    return difference.rates[CURRENT] - difference.rates[BASE];
}

/* Infinite from a base of 0. */
double difference_share(struct difference difference);
