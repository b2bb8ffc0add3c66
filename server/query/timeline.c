#include "query/timeline.h"

#include <string.h>

#include "base/allowance.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/times.h"
#include "query/dates.h"

#define TARGET_POINTS 300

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

/* Until the timeline is finished, these stand in a series' `points`. */
struct reading {
    /* For a sum, only its start matters. A rollup's is empty: a gauge there is multiplied by its time
     * already. */
    struct span span;
    amount value;
    double variance;
};

/* Where a reading starts or stops holding. */
struct edge {
    int64_t time_ms;
    int readings; /* 0 for a rollup's. */
    int unsure;   /* Those of them whose variance is not known. A NaN could not be taken off again. */
    amount value;
    double variance;
};

struct timeline_builder {
    struct arena *arena;
    struct shares shares;
    struct focus *focus;
    const GArray *keys;
    struct intern_table *identities;
    GArray *series;
    GString *buffer;
    struct dates *dates;
    size_t gauge_points;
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
                                         .keys = keys,
                                         .identities = intern_table_create(arena),
                                         .series = arena_array(arena, sizeof(struct timeline_series)),
                                         .buffer = arena_string(arena),
                                         .dates = dates_create(arena)};
    return builder;
}

struct shares *timeline_shares(struct timeline_builder *builder)
{
    return &builder->shares;
}

static void add_series(struct timeline_builder *builder, struct interned identity)
{
    struct arena *arena = builder->arena;
    const char **values = ARENA_NEW(arena, const char *, builder->keys->len);
    char *rest = arena_copy(arena, identity.bytes, identity.size);
    for (size_t i = 0; i < builder->keys->len; i++)
        values[i] = strsep(&rest, "\n");
    struct timeline_series series = {identity.bytes, values, arena_array(arena, sizeof(struct reading))};
    g_array_append_val(builder->series, series);
}

static GArray *readings_for(struct timeline_builder *builder, const char *service, struct labels labels)
{
    GString *identity = g_string_truncate(builder->buffer, 0);
    for (size_t i = 0; i < builder->keys->len; i++) {
        const char *key = g_array_index(builder->keys, const char *, i);
        g_string_append(identity, strcmp(key, TIMELINE_BY_SERVICE) == 0 ? service : labels_get(labels, key));
        g_string_append_c(identity, '\n');
    }
    uint32_t number = intern(builder->identities, identity->str, identity->len);
    if (number == builder->series->len)
        add_series(builder, intern_get(builder->identities, number));
    return g_array_index(builder->series, struct timeline_series, number).points;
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

static void add_point(GArray *points, struct point point)
{
    struct point *last = points->len ? &g_array_index(points, struct point, points->len - 1) : NULL;
    if (last && last->time_ms == point.time_ms) {
        last->value += point.value;
        last->variance += point.variance;
    } else {
        g_array_append_val(points, point);
    }
}

static void add_reading(GArray *readings, struct reading reading)
{
    struct reading *last = readings->len ? &g_array_index(readings, struct reading, readings->len - 1) : NULL;
    if (last && memcmp(&last->span, &reading.span, sizeof reading.span) == 0) {
        last->value += reading.value;
        last->variance += reading.variance;
    } else {
        g_array_append_val(readings, reading);
    }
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
}

void timeline_add_profile(void *context, const struct profile *profile)
{
    struct timeline_builder *builder = context;
    struct shares *shares = &builder->shares;
    struct extent extent = profile_extent(profile);
    struct span span =
        shares->snapshots ? shares_held(shares, profile) : (struct span){extent.from_ms, extent.until_ms};
    for (size_t i = 0; i < profile->series_count && allowance_has_room(0); i++) {
        const struct series *series = &profile->series[i];
        const struct metric *metric = series->metric_count > 0 ? series->metrics : NULL;
        if (shares->snapshots && metric && metric->times)
            span = (struct span){(int64_t)(metric->times->period.from_ns / NS_PER_MS),
                                 (int64_t)(metric->times->period.until_ns / NS_PER_MS)};
        if (span.from_ms == span.until_ms || (shares->snapshots && !metric))
            continue;
        if (shares->snapshots)
            shares_add(shares, profile, metric, span);
        note_times(builder, span, extent);
        struct reading reading = {.span = {span.from_ms, profile->rolled ? span.from_ms : span.until_ms}};
        if (metric)
            read_metric(builder->focus, profile->stacks, metric, &reading);
        add_reading(readings_for(builder, profile->service, series->labels), reading);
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

/* Readings and edges both open with their time. */
static int compare_times(const void *left, const void *right)
{
    return amount_descending(*(const int64_t *)right, *(const int64_t *)left);
}

static struct span step_at(const struct timeline *timeline, int64_t time_ms)
{
    int64_t from_ms =
        span_around(time_ms - timeline->origin_ms, timeline->step_ms).from_ms + timeline->origin_ms;
    return (struct span){from_ms, from_ms + timeline->step_ms};
}

/* To the step that holds an instant, and to the total. */
static void add_at(struct timeline *timeline, GArray *points, int64_t time_ms, amount value, double variance)
{
    add_point(points, (struct point){step_at(timeline, time_ms).from_ms, variance, value});
    timeline->total += value;
    timeline->total_variance += variance;
}

static void add_up(GArray *readings, struct timeline *timeline, GArray *points)
{
    g_array_sort(readings, compare_times);
    for (size_t i = 0; i < readings->len; i++) {
        struct reading reading = g_array_index(readings, struct reading, i);
        add_at(timeline, points, reading.span.from_ms, reading.value, reading.variance);
    }
}

static GArray *edges_of(struct arena *arena, const GArray *readings)
{
    GArray *edges = arena_array(arena, sizeof(struct edge));
    for (size_t i = 0; i < readings->len; i++) {
        struct reading reading = g_array_index(readings, struct reading, i);
        bool holds = reading.span.from_ms < reading.span.until_ms;
        bool is_unsure = holds && !isfinite(reading.variance);
        double variance = is_unsure ? 0 : reading.variance;
        struct edge ends[] = {{reading.span.from_ms, holds, is_unsure, reading.value, variance},
                              {reading.span.until_ms, -1, -is_unsure, -reading.value, -variance}};
        g_array_append_vals(edges, ends, 1 + holds);
    }
    g_array_sort(edges, compare_times);
    return edges;
}

/* For counts since processes started. A step in which any changes gets what they all come to at its end. */
static void follow(const GArray *readings, int64_t until_ms, struct timeline *timeline, GArray *points)
{
    SCOPED_ARENA(arena);
    const GArray *edges = edges_of(&arena, readings);
    for (size_t i = 0; i < edges->len && g_array_index(edges, struct edge, i).time_ms < until_ms; i++) {
        struct edge edge = g_array_index(edges, struct edge, i);
        add_at(timeline, points, edge.time_ms, edge.value, NAN);
    }
    amount level = 0;
    for (size_t i = 0; i < points->len; i++)
        g_array_index(points, struct point, i).value = level += g_array_index(points, struct point, i).value;
}

/* Adds value times milliseconds to the points and the total. False once there are too many points, for the
 * limit or for the allowance. */
static bool integrate(const GArray *readings, size_t max_points, struct timeline *timeline, GArray *points)
{
    SCOPED_ARENA(arena);
    const GArray *edges = edges_of(&arena, readings);
    struct edge level = {0};
    for (size_t i = 0; i < edges->len; i++) {
        struct edge edge = g_array_index(edges, struct edge, i);
        while (level.readings > 0 && level.time_ms < edge.time_ms) {
            struct span step = step_at(timeline, level.time_ms);
            int64_t held_ms = MIN(step.until_ms, edge.time_ms) - level.time_ms;
            add_at(timeline, points, level.time_ms, level.value * held_ms,
                   level.unsure > 0 ? NAN : level.variance * (double)held_ms);
            level.time_ms = step.until_ms;
            if (points->len > max_points || !allowance_has_room(0))
                return false;
        }
        if (edge.readings == 0) {
            add_at(timeline, points, edge.time_ms, edge.value, edge.variance);
            edge = (struct edge){.time_ms = edge.time_ms};
        }
        level = (struct edge){edge.time_ms, level.readings + edge.readings, level.unsure + edge.unsure,
                              level.value + edge.value, level.variance + edge.variance};
    }
    return true;
}

static bool average(struct timeline_builder *builder, const GArray *readings, struct timeline *timeline,
                    GArray *points, GError **error)
{
    if (!integrate(readings, MAX_GAUGE_POINTS - builder->gauge_points, timeline, points))
        return FAIL(error, FAILURE_TOO_LARGE,
                    "the timeline would have more points than the limit of %d; choose a longer step",
                    MAX_GAUGE_POINTS);
    builder->gauge_points += points->len;
    for (size_t i = 0; i < points->len; i++) {
        struct point *point = &g_array_index(points, struct point, i);
        int64_t covered_ms = coverage_ms(&builder->shares.coverage, step_at(timeline, point->time_ms));
        point->value = division_apply(&(struct division){.divisor = covered_ms}, point->value);
        point->variance /= (double)covered_ms;
    }
    return true;
}

bool timeline_finish(struct timeline_builder *builder, struct span range, int64_t step_ms, int64_t origin_ms,
                     struct timeline *out, GError **error)
{
    struct span closed = shown_range(builder, range);
    *out = (struct timeline){.from_ms = closed.from_ms,
                             .until_ms = closed.until_ms,
                             .with_strays = close_ends(range, dates_all(builder->dates)),
                             .step_ms = step_ms,
                             .origin_ms = origin_ms,
                             .series = builder->series};
    struct division division = {.divisor = shares_finish(&builder->shares)};
    enum aggregation aggregation = aggregation_of(builder);
    g_array_sort(out->series, text_compare);
    for (size_t i = 0; i < out->series->len && allowance_has_room(0); i++) {
        struct timeline_series *series = &g_array_index(out->series, struct timeline_series, i);
        GArray *readings = series->points;
        series->points = arena_array(builder->arena, sizeof(struct point));
        if (aggregation == AGGREGATION_SUM)
            add_up(readings, out, series->points);
        else if (aggregation == AGGREGATION_LATEST)
            follow(readings, range.until_ms, out, series->points);
        else if (!average(builder, readings, out, series->points, error))
            return false;
    }
    if (aggregation == AGGREGATION_AVERAGE) {
        out->total = division_apply(&division, out->total);
        out->total_variance /= (double)division.divisor;
    }
    return allowance_check(0, error);
}
