/* Chooses the rollups that can stand in for a selection's uploads, and give the same answer. */
#pragma once

#include "merge/gauge_spans.h"
#include "store/rollups.h"

/* What an answer depends on, beyond the labels that the selection's matchers name. Zeroed, it is nothing. */
struct needs {
    const struct metric_info *metric;
    const GArray *keys; /* Of labels, as const char *. */
    bool all_labels;
    bool addresses; /* Or source lines. */
    bool current_version;
    /* Unless the step is 0, a rollup must lie within one step. Steps are counted from the origin. */
    int64_t step_ms, origin_ms;
    int64_t narrower_than_ms; /* If not 0, a rollup must be narrower than this. */
};

/* Sets the selection's rollups, which are in the arena. It tries the levels in order of preference, and takes
 * every usable rollup that lies in a part of the range that is not yet covered. */
MUST_USE bool plan_rollups(struct snapshot *snapshot, struct arena *arena, struct needs needs,
                           struct selection *selection, GError **error);

/* For a metric that is not a sum: gives `gauge_spans` the uploads that decide for how long those in the
 * selection's gaps hold. */
MUST_USE bool plan_gauge_spans(struct snapshot *snapshot, const struct selection *selection,
                               const struct metric_info *metric, struct gauge_spans *gauge_spans,
                               GError **error);
