#include "rollup/plan.h"

#include "store/levels.h"

struct planner {
    struct snapshot *snapshot;
    struct arena *arena;
    struct needs needs;
    const struct selection *selection;
};

static bool level_is_usable(const struct level *level, const struct needs *needs)
{
    return (level->all_labels || !needs->all_labels) && (!level->by_name || !needs->addresses) &&
           (!needs->step_ms || level->width_ms <= needs->step_ms) &&
           (!needs->narrower_than_ms || level->width_ms < needs->narrower_than_ms);
}

static bool rollup_is_usable(const struct planner *planner, const struct rollup *rollup)
{
    const struct needs *needs = &planner->needs;
    if (rollup->is_old_version && needs->current_version)
        return false;
    for (size_t i = 0; needs->keys && i < needs->keys->len; i++)
        if (*labels_get(rollup->hidden, g_array_index(needs->keys, const char *, i)))
            return false;
    const struct matchers *matchers = planner->selection->matchers;
    return (!matchers || !matchers_mention(matchers, rollup->hidden)) &&
           (!needs->step_ms ||
            span_around(rollup->span.from_ms - needs->origin_ms, needs->step_ms).until_ms >=
                rollup->span.until_ms - needs->origin_ms);
}

/* Appends the usable rollups of one level that lie within a gap. */
static bool fill_gap(const struct planner *planner, unsigned level, struct span gap, GArray *chosen,
                     GError **error)
{
    GArray *found;
    if (gap.until_ms < MAX(gap.from_ms, 0) + levels[level].width_ms)
        return true;
    if (!snapshot_list_rollups(planner->snapshot, planner->arena, planner->selection->service, level, gap,
                               &found, error))
        return false;
    for (size_t i = 0; i < found->len; i++)
        if (rollup_is_usable(planner, &g_array_index(found, struct rollup, i)))
            g_array_append_val(chosen, g_array_index(found, struct rollup, i));
    return true;
}

bool plan_rollups(struct snapshot *snapshot, struct arena *arena, struct needs needs,
                  struct selection *selection, GError **error)
{
    const struct planner planner = {snapshot, arena, needs, selection};
    selection->rollup_count = 0;
    if (needs.metric && !metric_is_rolled_up(needs.metric))
        return true;
    for (const unsigned *level = levels_by_preference; level < levels_by_preference + LEVEL_COUNT; level++) {
        if (!level_is_usable(&levels[*level], &needs))
            continue;
        GArray *chosen = arena_array(arena, sizeof(struct rollup));
        for (size_t i = 0; i <= selection->rollup_count; i++) {
            if (!fill_gap(&planner, *level, selection_gap(selection, i), chosen, error))
                return false;
            if (i < selection->rollup_count)
                g_array_append_val(chosen, selection->rollups[i]);
        }
        selection->rollup_count = chosen->len;
        selection->rollups = (const struct rollup *)chosen->data;
    }
    return true;
}

/* A process's next upload ends the one before, whichever of its series are selected. So no matchers apply. */
static bool scan_around_gaps(struct snapshot *snapshot, const struct selection *selection,
                             const struct metric_info *metric, struct gauge_spans *gauge_spans,
                             GError **error)
{
    struct selection around = {selection->service, .until_ms = TIME_MIN_MS};
    for (size_t i = 0; i <= selection->rollup_count; i++) {
        struct span gap = selection_gap(selection, i);
        if (gap.from_ms == gap.until_ms)
            continue;
        around.from_ms = MAX(MAX(gap.from_ms, 0) - 2 * (int64_t)MAX_GAUGE_HOLD_MS, around.until_ms);
        around.until_ms = MIN(gap.until_ms, TIME_MAX_MS - MAX_GAUGE_HOLD_MS) + MAX_GAUGE_HOLD_MS;
        if (!snapshot_scan(snapshot, &around, (struct scan_parts){.metrics = {metric}},
                           gauge_spans_add_profile, gauge_spans, error))
            return false;
    }
    return true;
}

bool plan_gauge_spans(struct snapshot *snapshot, const struct selection *selection,
                      const struct metric_info *metric, struct gauge_spans *gauge_spans, GError **error)
{
    bool scanned = metric->aggregation == AGGREGATION_LATEST
                       ? snapshot_scan(snapshot, selection, (struct scan_parts){.metrics = {metric}},
                                       gauge_spans_add_profile, gauge_spans, error)
                       : metric->longest_span_ms < MAX_GAUGE_HOLD_MS ||
                             scan_around_gaps(snapshot, selection, metric, gauge_spans, error);
    gauge_spans_sort(gauge_spans);
    return scanned;
}
