/* Two selections of one metric, laid over each other path by path and slice by slice.
 * docs/reference/comparisons.md describes what is made of them. */
#pragma once

#include "compare/estimates.h"
#include "compare/noise.h"
#include "compare/slices.h"
#include "compare/sparse_table.h"
#include "merge/merge.h"

/* What costs are divided by. */
enum basis {
    BASIS_PROCESS_SECOND,
    BASIS_RUN,
    BASIS_PROCESS, /* For a gauge. */
    BASIS_UPLOAD,  /* Where uploads have no spans, or each side is one file. */
    BASIS_CALL,
};

/* About what finishing a comparison, and finding its changes, takes for each path. */
#define COMPARISON_PATH_BYTES 64

#define USUAL_LEAST_CHANGE 0.1

extern const char *const side_names[SIDES];

/* Callers read it. Slices are numbered through the base's and on through the current's. */
struct comparison {
    struct arena *arena;
    struct merge *merge; /* It has the paths of both sides, and no values. */
    struct slices sides[SIDES];
    size_t slice_count;
    bool is_gauge;

    /* The caller sets these. */
    enum side reading;           /* Before each scan. */
    bool same_labels;            /* Both sides select the same processes, at different times. */
    bool is_always_busy;         /* Their processes use whole cores, so the time in a second cannot grow. */
    const char *objection;       /* Why the sides cannot show that nothing has changed; or NULL. */
    bool has_unlike_runs;        /* They are too few to be the slices, and the two sides' differ in length. */
    bool is_partial;             /* The metric is counts with gaps in them. */
    struct estimates *estimates; /* NULL unless a side may have patched functions. */
    double least_change;         /* That can be significant, as a share of a cost. */

    enum basis basis;
    uint32_t per;                     /* The function, for BASIS_CALL. */
    double *exposures;                /* By slice. */
    struct sparse_table costs, calls; /* By path. A cost is its own, in the metric's unit. */
    double least_value;
    double variance, estimate; /* The sums over the values that come with a variance. */
    bool lacks_spans;          /* Some uploads of the metric have none. */

    /* Once it is finished: */
    const double *selves[SIDES], *totals[SIDES]; /* By path, for each unit of exposure. */
    const double *wholes;                        /* The sum of the costs, by slice. */
    /* By slice of the current side: the base's at the same time of day, or NO_SLICE. NULL unless most have
     * one. */
    const uint32_t *pairs;
    struct sampling sampling; /* Of the costs. */
};

/* Whether each side is one upload that no agent made. */
bool sides_are_two_files(const struct slices sides[SIDES]);

/* Lives in the merge's arena. For BASIS_RUN the slices have their run_count. */
struct comparison *comparison_create(struct merge *merge, const struct slices sides[SIDES], enum basis basis,
                                     bool is_gauge);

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

/* Whether the slices are steps of time, and not runs. */
static inline bool comparison_is_in_time(const struct comparison *comparison)
{
    return !comparison->sides[BASE].runs;
}

/* The standard deviation of the share by which its sides differ for reasons that no slices show. */
double comparison_bias(const struct comparison *comparison);

double comparison_sum(const struct comparison *comparison, const double *by_slice, enum side side);

static inline double comparison_exposure(const struct comparison *comparison, enum side side)
{
    return comparison_sum(comparison, comparison->exposures, side);
}

/* As in estimates_doubt. */
double comparison_doubt(const struct comparison *comparison, uint32_t base_function, uint32_t function);

/* What a side knows of a function's count beyond its paths. */
static inline const struct count *comparison_count(const struct comparison *comparison, enum side side,
                                                   uint32_t function)
{
    return counts_of(comparison->estimates ? comparison->estimates->sides[side] : NULL, function);
}

/* On either side. */
static inline bool comparison_is_patched(const struct comparison *comparison, uint32_t function)
{
    return comparison_count(comparison, BASE, function)->is_patched ||
           comparison_count(comparison, CURRENT, function)->is_patched;
}

/* Divides by a function's calls instead. Fails unless both sides have exact counts of some. */
MUST_USE bool comparison_set_per(struct comparison *comparison, uint32_t function, GError **error);

void comparison_finish(struct comparison *comparison, const char *unit);

static inline bool comparison_has_both(const struct comparison *comparison)
{
    return comparison->totals[BASE][0] != 0 && comparison->totals[CURRENT][0] != 0;
}

/* About how many samples a cost on one side comes from. */
static inline double comparison_samples(const struct comparison *comparison, enum side side, double cost)
{
    return cost * comparison_exposure(comparison, side) / comparison->sampling.quantum;
}
