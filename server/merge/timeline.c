#include "merge/timeline.h"

#include <string.h>

#include "base/query_budget.h"
#include "base/text.h"
#include "base/times.h"
#include "merge/dates.h"
#include "merge/readings.h"

#define TARGET_POINTS 300
/* How far back to look for uploads that run into the first step. */
#define MAX_REACH_MS (15 * MINUTE_MS)

static const int64_t round_steps_ms[] = {
    100,
    200,
    500,
    SECOND_MS,
    2 * SECOND_MS,
    5 * SECOND_MS,
    10 * SECOND_MS,
    15 * SECOND_MS,
    30 * SECOND_MS,
    MINUTE_MS,
    2 * MINUTE_MS,
    5 * MINUTE_MS,
    10 * MINUTE_MS,
    15 * MINUTE_MS,
    30 * MINUTE_MS,
    HOUR_MS,
    2 * HOUR_MS,
    3 * HOUR_MS,
    6 * HOUR_MS,
    12 * HOUR_MS,
    DAY_MS,
    2 * DAY_MS,
    7 * DAY_MS,
    30 * DAY_MS,
    90 * DAY_MS,
    365 * DAY_MS,
};
#define ROUND_STEPS G_N_ELEMENTS(round_steps_ms)

/* Arrays of struct reading. */
struct series_readings {
    GArray *inside, *outside; /* Of the uploads that start in the range, and of others. */
};

struct timeline_builder {
    struct arena *arena;
    struct shares shares;
    struct focus *focus;
    struct groups groups;
    GArray *readings; /* struct series_readings, by group. */
    struct dates *dates;
    struct pending_uploads pending;
    int64_t longest_ms; /* Of the uploads. */
    size_t spare_points;
    size_t counted,
        spans[ROUND_STEPS]; /* For each step, the series of uploads that it is the first to cover. */
};

/* The index of the first that is at least `ms`, or of the last. */
static size_t round_step(int64_t ms)
{
    size_t i = 0;
    while (i + 1 < ROUND_STEPS && round_steps_ms[i] < ms)
        i++;
    return i;
}

struct timeline_builder *timeline_builder_create(struct arena *arena, struct focus *focus, const GArray *keys)
{
    struct timeline_builder *builder = ARENA_NEW(arena, struct timeline_builder, 1);
    *builder = (struct timeline_builder){.arena = arena,
                                         .shares.coverage = coverage_create(arena),
                                         .focus = focus,
                                         .groups = groups_create(arena, keys),
                                         .readings = arena_array(arena, sizeof(struct series_readings)),
                                         .pending.now_ms = time_now_ms(),
                                         .spare_points = MAX_EXTRA_POINTS,
                                         .dates = dates_create(arena)};
    return builder;
}

struct shares *timeline_shares(struct timeline_builder *builder)
{
    return &builder->shares;
}

static struct series_readings *readings_at(const struct timeline_builder *builder, uint32_t group)
{
    return &g_array_index(builder->readings, struct series_readings, group);
}

static GArray *readings_for(struct timeline_builder *builder, const char *service, struct labels labels)
{
    uint32_t group = groups_add(&builder->groups, service, labels);
    if (group == builder->readings->len) {
        struct series_readings readings = {arena_array(builder->arena, sizeof(struct reading)),
                                           arena_array(builder->arena, sizeof(struct reading))};
        g_array_append_val(builder->readings, readings);
    }
    return readings_at(builder, group)->inside;
}

static void read_metric(struct focus *focus, const struct stacks *stacks, const struct metric *metric,
                        struct reading *reading)
{
    if (!focus) {
        reading->value = metric->total;
        reading->variance = metric_total_variance(metric);
        return;
    }
    const struct focus_path *paths = focus_paths(focus, stacks);
    if (!paths)
        return;
    for (size_t i = 0; i < metric->count; i++)
        reading->value += paths[metric->path[i]].trail ? metric->value[i] : 0;
    reading->variance = metric->has_variance || reading->value == 0 ? 0 : NAN;
    for (size_t i = 0; metric->has_variance && i < metric->count; i++)
        reading->variance += paths[metric->path[i]].trail ? metric->variance[i] : 0;
}

static void add_reading(struct timeline_builder *builder, GArray *readings, struct reading reading)
{
    pending_uploads_note(&builder->pending, &reading);
    struct reading *last = readings->len ? &g_array_index(readings, struct reading, readings->len - 1) : NULL;
    if (last && memcmp(&last->span, &reading.span, sizeof reading.span) == 0) {
        last->value += reading.value;
        last->variance += reading.variance;
    } else {
        g_array_append_val(readings, reading);
    }
}

/* A rollup lies within one step, but its last uploads run on past its end. It does not know their values, so
 * they get their share by process time. Returns what is left. */
static struct reading split_overrun(struct timeline_builder *builder, GArray *readings,
                                    const struct profile *rollup, struct reading reading)
{
    amount overrun_ns = profile_time_after(rollup, rollup->within.until_ms);
    if (overrun_ns <= 0)
        return reading;
    double share = (double)overrun_ns / (double)MAX(rollup->rolled->process_ns, overrun_ns);
    struct reading overrun = {{rollup->within.until_ms, rollup->rolled->until_ms},
                              (amount)round((double)reading.value * share),
                              .variance = reading.variance * share};
    add_reading(builder, readings, overrun);
    reading.value -= overrun.value;
    reading.variance -= overrun.variance;
    return reading;
}

/* `metric` may be NULL. */
static void add_series(struct timeline_builder *builder, GArray *readings, const struct profile *profile,
                       const struct metric *metric, struct span span)
{
    struct reading reading = {{span.from_ms, profile->rolled ? span.from_ms : span.until_ms},
                              .interval_ms = profile->duration_ns / NS_PER_MS};
    if (metric)
        read_metric(builder->focus, profile->stacks, metric, &reading);
    if (profile->rolled && !builder->shares.gauge_spans)
        reading = split_overrun(builder, readings, profile, reading);
    add_reading(builder, readings, reading);
}

static enum aggregation aggregation_of(const struct timeline_builder *builder)
{
    return shares_aggregation(&builder->shares);
}

static void note_times(struct timeline_builder *builder, struct span span, struct extent extent)
{
    bool is_gauge = aggregation_of(builder) == AGGREGATION_AVERAGE;
    dates_add(builder->dates, (struct span){span.from_ms, is_gauge ? span.until_ms : extent.until_ms},
              extent.uploads);
    /* An interval of 10 s that ran a little over still belongs with steps of 10 s. */
    int64_t span_ms = extent.usual_ns / NS_PER_MS;
    builder->spans[round_step(span_ms > 0 ? span_ms - span_ms / 20 : SECOND_MS)] += extent.uploads;
    builder->counted += extent.uploads;
    builder->longest_ms = MAX(builder->longest_ms, span_ms);
}

void timeline_add_profile(void *context, const struct profile *profile)
{
    struct timeline_builder *builder = context;
    struct shares *shares = &builder->shares;
    struct extent extent = profile_extent(profile);
    struct span span =
        shares->gauge_spans ? shares_held(shares, profile) : (struct span){extent.from_ms, extent.until_ms};
    for (size_t i = 0; i < profile->series_count && query_budget_has_room(0); i++) {
        const struct series *series = &profile->series[i];
        const struct metric *metric = series->metric_count > 0 ? series->metrics : NULL;
        if (shares->gauge_spans && metric && metric->times)
            span = (struct span){(int64_t)(metric->times->period.from_ns / NS_PER_MS),
                                 (int64_t)(metric->times->period.until_ns / NS_PER_MS)};
        if (span.from_ms == span.until_ms || (shares->gauge_spans && !metric))
            continue;
        if (shares->gauge_spans)
            shares_add(shares, profile, metric, span);
        note_times(builder, span, extent);
        add_series(builder, readings_for(builder, profile->service, series->labels), profile, metric, span);
    }
}

void timeline_find_margins(const struct timeline_builder *builder, struct span range, struct steps steps,
                           struct span margins[2])
{
    margins[0] = margins[1] = (struct span){0};
    if (aggregation_of(builder) != AGGREGATION_SUM || builder->longest_ms == 0)
        return;
    int64_t reach_ms = MIN(2 * builder->longest_ms, MAX_REACH_MS);
    if (range.from_ms != TIME_MIN_MS)
        margins[0] = (struct span){step_at(steps, range.from_ms).from_ms - reach_ms, range.from_ms};
    if (range.until_ms < builder->pending.now_ms - SECOND_MS)
        margins[1] = (struct span){range.until_ms, step_at(steps, range.until_ms - 1).until_ms};
}

void timeline_add_margin(void *context, const struct profile *profile)
{
    struct timeline_builder *builder = context;
    struct extent extent = profile_extent(profile);
    for (size_t i = 0; i < profile->series_count && extent.uploads > 0 && query_budget_has_room(0); i++) {
        const struct series *series = &profile->series[i];
        uint32_t group = groups_add(&builder->groups, profile->service, series->labels);
        if (group < builder->readings->len)
            add_series(builder, readings_at(builder, group)->outside, profile,
                       series->metric_count > 0 ? series->metrics : NULL,
                       (struct span){extent.from_ms, extent.until_ms});
    }
}

/* An open end becomes the data's. With no data, it falls on the other end. */
static struct span close_ends(struct span range, struct span data)
{
    bool has_data = data.until_ms > 0;
    if (range.from_ms == TIME_MIN_MS)
        range.from_ms = has_data ? data.from_ms : range.until_ms == TIME_MAX_MS ? 0 : range.until_ms;
    if (range.until_ms == TIME_MAX_MS)
        range.until_ms = has_data ? data.until_ms : range.from_ms;
    return range;
}

static struct span shown_range(const struct timeline_builder *builder, struct span range)
{
    return close_ends(range, dates_without_strays(builder->dates));
}

int64_t timeline_default_step(const struct timeline_builder *builder, struct span range)
{
    size_t median = 0;
    for (size_t covered = builder->spans[0]; 2 * covered < builder->counted;)
        covered += builder->spans[++median];
    range = shown_range(builder, range);
    int64_t least_ms = (range.until_ms - range.from_ms + TARGET_POINTS - 1) / TARGET_POINTS;
    return round_steps_ms[MAX(median, round_step(least_ms))];
}

static bool make_points(struct timeline_builder *builder, GArray *readings, struct steps steps,
                        GArray *points, GError **error)
{
    bool is_sum = aggregation_of(builder) == AGGREGATION_SUM;
    builder->spare_points += is_sum ? readings->len : 0;
    if (!(is_sum ? readings_spread(readings, steps, builder->spare_points, points)
                 : readings_integrate(readings, steps, builder->spare_points, points)))
        return FAIL(error, FAILURE_TOO_LARGE,
                    "the timeline would have more points than the limit of %d; choose a longer step",
                    MAX_EXTRA_POINTS);
    builder->spare_points -= points->len;
    return true;
}

static void average(const struct timeline_builder *builder, struct steps steps, GArray *points)
{
    for (size_t i = 0; i < points->len; i++) {
        struct point *point = &g_array_index(points, struct point, i);
        int64_t covered_ms = MAX(coverage_ms(&builder->shares.coverage, step_at(steps, point->time_ms)), 1);
        point->value = division_apply(&(struct division){.divisor = covered_ms}, point->value);
        point->variance /= (double)covered_ms;
    }
}

/* Leaves out those that are 0, or whose steps do not meet the span. */
static void keep_points_in(GArray *points, struct steps steps, struct span span)
{
    struct point *all = (struct point *)points->data;
    size_t count = 0;
    for (size_t i = 0; i < points->len; i++)
        if (all[i].value != 0 && all[i].time_ms < span.until_ms &&
            all[i].time_ms + steps.length_ms > span.from_ms)
            all[count++] = all[i];
    g_array_set_size(points, count);
}

/* Predictions go no further than the last step that has data. A gauge's is averaged only up to its data's
 * end.
 */
static bool find_missing(struct timeline_builder *builder, const struct series_readings *readings,
                         const struct timeline *timeline, GArray *missing, GError **error)
{
    bool is_gauge = aggregation_of(builder) == AGGREGATION_AVERAGE;
    int64_t end_ms = MIN(builder->pending.last_end_ms, timeline->until_ms);
    pending_uploads_predict(&builder->pending, readings->inside, is_gauge,
                            is_gauge ? end_ms : step_at(timeline->steps, end_ms - 1).until_ms,
                            readings->outside);
    if (!make_points(builder, readings->outside, timeline->steps, missing, error))
        return false;
    keep_points_in(missing, timeline->steps, (struct span){timeline->from_ms, timeline->until_ms});
    return true;
}

static bool finish_series(struct timeline_builder *builder, uint32_t group, struct span range,
                          struct timeline *timeline, GError **error)
{
    struct arena *arena = builder->arena;
    const struct series_readings *readings = readings_at(builder, group);
    struct timeline_series series = {
        group_identity(&builder->groups, group), group_values(&builder->groups, arena, group),
        arena_array(arena, sizeof(struct point)), arena_array(arena, sizeof(struct point))};
    g_array_append_val(timeline->series, series);
    if (aggregation_of(builder) == AGGREGATION_LATEST) {
        readings_follow(readings->inside, timeline->steps, range.until_ms, series.points);
        if (series.points->len > 0) {
            timeline->total += g_array_index(series.points, struct point, series.points->len - 1).value;
            timeline->total_variance = NAN;
        }
        return true;
    }
    if (!make_points(builder, readings->inside, timeline->steps, series.points, error) ||
        !find_missing(builder, readings, timeline, series.missing, error))
        return false;
    struct point sum = points_sum(series.points);
    timeline->total += sum.value;
    timeline->total_variance += sum.variance;
    if (aggregation_of(builder) == AGGREGATION_AVERAGE) {
        average(builder, timeline->steps, series.points);
        average(builder, timeline->steps, series.missing);
    }
    return true;
}

bool timeline_finish(struct timeline_builder *builder, struct span range, struct steps steps,
                     struct timeline *out, GError **error)
{
    struct span closed = shown_range(builder, range);
    *out = (struct timeline){.from_ms = closed.from_ms,
                             .until_ms = closed.until_ms,
                             .with_strays = close_ends(range, dates_all(builder->dates)),
                             .steps = steps,
                             .series = arena_array(builder->arena, sizeof(struct timeline_series))};
    struct division division = {.divisor = shares_finish(&builder->shares)};
    for (uint32_t group = 0; group < builder->readings->len && query_budget_has_room(0); group++)
        if (!finish_series(builder, group, range, out, error))
            return false;
    g_array_sort(out->series, text_compare);
    if (aggregation_of(builder) == AGGREGATION_AVERAGE) {
        out->total = division_apply(&division, out->total);
        out->total_variance /= (double)division.divisor;
    }
    return query_budget_check(0, error);
}
