/* Storing rollups, and knowing which are stale: those whose uploads have changed since they were made. The
 * folder rollup/ decides what goes into one, and which of them a query reads. */
#pragma once

#include "base/intern.h"
#include "store/rollup_index.h"
#include "store/store.h"

/* Whether rollups have the metric. A count since process start cannot be summed, and a gauge that can hold
 * for longer than this would make too many rollups stale. */
#define MAX_ROLLED_GAUGE_MS HOUR_MS
static inline bool metric_is_rolled_up(const struct metric_info *metric)
{
    return metric->aggregation != AGGREGATION_LATEST && metric->longest_span_ms <= MAX_ROLLED_GAUGE_MS;
}

/* An array of struct rollup, in order of time: those of one level within `span` that are not stale. */
MUST_USE bool snapshot_list_rollups(struct snapshot *snapshot, struct arena *arena,
                                    const struct service *service, unsigned level, struct span span,
                                    GArray **out, GError **error);

/* A rollup that is to be made, or made again. */
struct stale_rollup {
    const char *service;
    unsigned level;
    struct span span;
    int64_t service_id, stamp;
};

/* The one that has been due for longest and has no stale rollup below it. `service` is NULL if none. */
MUST_USE bool snapshot_find_stale(struct snapshot *snapshot, struct arena *arena, struct stale_rollup *out,
                                  GError **error);

/* Counts the stale rollups that ended so long ago that they should have been made by now. */
MUST_USE bool snapshot_count_stale(struct snapshot *snapshot, int64_t *out, GError **error);

/* A rollup on its way into the store, in short transactions between those of the uploads. No query sees it
 * until it is published. One at a time.
 *
 * If its inputs change meanwhile, a call may fail with FAILURE_CONFLICT, and it stays stale. */
struct rollup_writer;

/* Lives as long as the arena. */
struct rollup_writer *rollup_writer_create(struct arena *arena, struct store *store,
                                           const struct stale_rollup *stale);

/* Gives it a dictionary of its own, which has the id 0 in the calls below. `builds` holds the hexadecimal ids
 * of the builds whose debug files could change its names. */
void rollup_writer_set_stacks(struct rollup_writer *writer, const struct stacks *stacks,
                              const struct intern_table *builds);

/* Adds what `series` has, which is latencies, values or one metric, to the series at `position`. */
MUST_USE bool rollup_writer_add(struct rollup_writer *writer, int64_t stacks_id, uint32_t position,
                                const struct metric_info *metric, const struct series *series,
                                GError **error);

/* Replaces the stale rollup with this one. With NULL for the index, it leaves no rollup there. */
MUST_USE bool rollup_writer_publish(struct rollup_writer *writer, const struct rollup_index *index,
                                    GError **error);
