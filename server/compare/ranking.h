/* The changes that are worth telling, each under the function where it comes from. */
#pragma once

#include "compare/changes.h"

struct finding {
    const struct change *change, *origin;
    enum measure measure; /* In which it has changed. */
    bool is_significant;
    /* The first of its group. It is the origin, unless that has changed too little to be listed. */
    bool leads;
    uint32_t path;    /* On which it has changed the most. */
    double explained; /* The part of its change in cost that the origin answers for. */
};

static inline const struct difference *finding_difference(const struct finding *finding)
{
    return &finding->change->measures[finding->measure];
}

static inline enum cause finding_cause(const struct finding *finding)
{
    if (finding->measure == MEASURE_PER_CALL)
        return finding->explained > 0 ? CAUSE_SLOWER : CAUSE_FASTER;
    return finding->measure == MEASURE_COST ? finding->change->cause : CAUSE_UNKNOWN;
}

/* An array of struct finding. Each significant origin is followed by the largest changes below it: first
 * those that cost more, and then those that cost less, the largest first. Origins that may be noise come
 * last. Callers that only pass a change on are left out. */
GArray *ranking_list(struct changes *changes);

/* Changes that a function's cost does not show: half the calls at twice the cost, say, or slower code of its
 * own beside callees that cost far more. It appends a significant struct finding for each, with no path yet,
 * but not for callers that only pass one on. `origins` is by row: the findings of costs, with a NULL origin
 * where there is none. */
void hidden_changes_find(const struct changes *changes, const struct finding *origins, GArray *findings);
