/* How much process time each step of a timeline has, so that fleets of different sizes can be drawn alike. */
#include "query/results.h"

struct process_time {
    int64_t metric_id;
    GArray *readings;
    struct coverage coverage; /* When any process was recording. Only exact if no rollup is read. */
};

static void add_reading(struct process_time *time, struct span span, amount process_ns)
{
    if (process_ns > 0)
        g_array_append_vals(time->readings, &(struct reading){span, .value = process_ns}, 1);
}

/* Each rollup must lie within one step. */
static void add_profile(void *process_time, const struct profile *profile)
{
    struct process_time *time = process_time;
    struct extent extent = profile_extent(profile);
    struct span span = {extent.from_ms, extent.until_ms};
    if (extent.process_ns == 0 || !profile_records(profile, time->metric_id))
        return;
    coverage_add(&time->coverage, span);
    if (!profile->rolled) {
        add_reading(time, span, extent.process_ns);
        return;
    }
    amount overrun_ns = profile_time_after(profile, profile->within.until_ms);
    add_reading(time, (struct span){span.from_ms, span.from_ms}, extent.process_ns - overrun_ns);
    add_reading(time, (struct span){profile->within.until_ms, span.until_ms}, overrun_ns);
}

/* A gauge's uploads may reach in from before the range, and a rollup's extent does not show its gaps. */
bool query_process_time(struct query query, struct steps steps, GArray **out, GError **error)
{
    bool is_gauge = query.metric->aggregation == AGGREGATION_AVERAGE;
    query.selection.lookback_ms = query.metric->longest_span_ms;
    struct process_time time = {query.metric->id, arena_array(query.arena, sizeof(struct reading)),
                                coverage_create(query.arena)};
    GArray *points = arena_array(query.arena, sizeof(struct point));
    if (!query_scan(&query, (struct needs){.step_ms = steps.length_ms, .narrower_than_ms = is_gauge},
                    (struct scan_parts){.recorded = query.metric}, add_profile, &time, error))
        return false;
    coverage_join(&time.coverage);
    if (!readings_spread(time.readings, steps, time.readings->len + MAX_EXTRA_POINTS, points))
        return FAIL(error, FAILURE_TOO_LARGE,
                    "process_time would have too many points; choose a longer step");
    *out = arena_array(query.arena, sizeof(struct process_point));
    for (size_t i = 0; i < points->len; i++) {
        struct point point = g_array_index(points, struct point, i);
        int64_t covered_ms = MAX(coverage_ms(&time.coverage, step_at(steps, point.time_ms)), 1);
        struct process_point next = {point.time_ms, point.value,
                                     (double)point.value / NS_PER_MS / (double)covered_ms};
        g_array_append_val(*out, next);
    }
    return true;
}
