#include "query/timeline.h"

#include <string.h>

#include "base/intern.h"
#include "base/text.h"
#include "base/times.h"

#define TARGET_POINTS 300

#define SECOND INT64_C(1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

static const int64_t round_steps_ms[] = {
    100,         200,         500,      SECOND,     2 * SECOND, 5 * SECOND,  10 * SECOND,
    15 * SECOND, 30 * SECOND, MINUTE,   2 * MINUTE, 5 * MINUTE, 10 * MINUTE, 15 * MINUTE,
    30 * MINUTE, HOUR,        2 * HOUR, 3 * HOUR,   6 * HOUR,   12 * HOUR,   DAY,
    2 * DAY,     7 * DAY,     30 * DAY, 90 * DAY,   365 * DAY,
};
#define ROUND_STEPS G_N_ELEMENTS(round_steps_ms)

/* Until the timeline is finished, these stand in a series' `points`. */
struct reading {
    struct span span; /* For a sum, only its start matters. */
    amount value;
};

/* Where a reading starts or stops holding. */
struct edge {
    int64_t time_ms;
    int readings;
    amount value;
};

struct timeline_builder {
    struct merge *merge;
    const GArray *keys;
    struct intern_table *identities;
    GArray *series;
    GString *buffer;
    int64_t first_ms, end_ms;
    size_t gauge_points, reading_count;
    size_t uploads, spans[ROUND_STEPS]; /* For each step, the uploads that it is the first to cover. */
};

/* The index of the first that is at least `ms`, or of the last. */
static size_t round_step(int64_t ms)
{
    size_t i = 0;
    while (i + 1 < ROUND_STEPS && round_steps_ms[i] < ms)
        i++;
    return i;
}

struct timeline_builder *timeline_builder_create(struct merge *merge, const GArray *keys)
{
    struct timeline_builder *builder = ARENA_NEW(merge->arena, struct timeline_builder, 1);
    *builder = (struct timeline_builder){.merge = merge,
                                         .keys = keys,
                                         .identities = intern_table_create(merge->arena),
                                         .series = arena_array(merge->arena, sizeof(struct timeline_series)),
                                         .buffer = arena_string(merge->arena),
                                         .first_ms = TIME_MAX_MS};
    return builder;
}

static void add_series(struct timeline_builder *builder, struct interned identity)
{
    struct arena *arena = builder->merge->arena;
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

static amount value_of(struct merge *merge, const struct stacks *stacks, const struct series *series)
{
    const struct metric *metric = series_find_metric(series, merge->metric);
    if (!metric || merge->focus == NO_FUNCTION)
        return metric ? metric->total : 0;
    amount value = 0;
    for (size_t i = 0; i < metric->count; i++)
        if (merge_in_focus(merge, merge_path(merge, stacks, metric->path[i])))
            value += metric->value[i];
    return value;
}

static void add_point(GArray *points, struct point point)
{
    struct point *last = points->len ? &g_array_index(points, struct point, points->len - 1) : NULL;
    if (last && last->time_ms == point.time_ms)
        last->value += point.value;
    else
        g_array_append_val(points, point);
}

static void add_reading(struct timeline_builder *builder, GArray *readings, struct reading reading)
{
    struct reading *last = readings->len ? &g_array_index(readings, struct reading, readings->len - 1) : NULL;
    if (last && memcmp(&last->span, &reading.span, sizeof reading.span) == 0) {
        last->value += reading.value;
    } else {
        g_array_append_val(readings, reading);
        builder->reading_count++;
    }
}

size_t timeline_builder_size_bytes(const struct timeline_builder *builder)
{
    return builder->reading_count * sizeof(struct reading);
}

static enum aggregation aggregation_of(const struct timeline_builder *builder)
{
    return builder->merge->snapshots ? snapshots_aggregation(builder->merge->snapshots) : AGGREGATION_SUM;
}

void timeline_add_profile(void *context, const struct profile *profile)
{
    struct timeline_builder *builder = context;
    struct snapshots *snapshots = builder->merge->snapshots;
    struct span span = snapshots ? snapshots_span(snapshots, profile)
                                 : (struct span){profile->start_ms, profile_end_ms(profile)};
    if (span.from_ms == span.until_ms)
        return;
    for (const struct series *series = profile->series; series < profile->series + profile->series_count;
         series++)
        if (!snapshots || series_find_metric(series, builder->merge->metric))
            add_reading(builder, readings_for(builder, profile->service, series->labels),
                        (struct reading){span, value_of(builder->merge, profile->stacks, series)});
    builder->first_ms = MIN(builder->first_ms, span.from_ms);
    builder->end_ms =
        MAX(builder->end_ms,
            aggregation_of(builder) == AGGREGATION_AVERAGE ? span.until_ms : profile_end_ms(profile));
    /* An interval of 10 s that ran a little over still belongs with steps of 10 s. */
    int64_t span_ms = profile->duration_ns / NS_PER_MS;
    builder->spans[round_step(span_ms > 0 ? span_ms - span_ms / 20 : SECOND)]++;
    builder->uploads++;
}

static int64_t default_step(const struct timeline_builder *builder, int64_t range_ms)
{
    size_t median = 0;
    for (size_t covered = builder->spans[0]; 2 * covered < builder->uploads;)
        covered += builder->spans[++median];
    return round_steps_ms[MAX(median, round_step((range_ms + TARGET_POINTS - 1) / TARGET_POINTS))];
}

/* Readings and edges both open with their time. */
static int compare_times(const void *left, const void *right)
{
    return amount_descending(*(const int64_t *)right, *(const int64_t *)left);
}

static struct span step_at(const struct timeline *timeline, int64_t time_ms)
{
    int64_t into_ms = (time_ms - timeline->origin_ms) % timeline->step_ms;
    int64_t from_ms = time_ms - into_ms - (into_ms < 0 ? timeline->step_ms : 0);
    return (struct span){from_ms, from_ms + timeline->step_ms};
}

static void add_up(GArray *readings, struct timeline *timeline, GArray *points)
{
    g_array_sort(readings, compare_times);
    for (size_t i = 0; i < readings->len; i++) {
        struct reading reading = g_array_index(readings, struct reading, i);
        add_point(points, (struct point){step_at(timeline, reading.span.from_ms).from_ms, reading.value});
        timeline->total += reading.value;
    }
}

static GArray *edges_of(struct arena *arena, const GArray *readings)
{
    GArray *edges = arena_array(arena, sizeof(struct edge));
    for (size_t i = 0; i < readings->len; i++) {
        struct reading reading = g_array_index(readings, struct reading, i);
        struct edge ends[] = {{reading.span.from_ms, 1, reading.value},
                              {reading.span.until_ms, -1, -reading.value}};
        g_array_append_vals(edges, ends, 2);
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
        add_point(points, (struct point){step_at(timeline, edge.time_ms).from_ms, edge.value});
    }
    amount level = 0;
    for (size_t i = 0; i < points->len; i++)
        g_array_index(points, struct point, i).value = level += g_array_index(points, struct point, i).value;
    timeline->total += level;
}

/* Adds value times milliseconds to the points and the total. False once there are too many points. */
static bool integrate(const GArray *readings, size_t max_points, struct timeline *timeline, GArray *points)
{
    SCOPED_ARENA(arena);
    const GArray *edges = edges_of(&arena, readings);
    struct edge level = {0};
    for (size_t i = 0; i < edges->len; i++) {
        struct edge edge = g_array_index(edges, struct edge, i);
        while (level.readings > 0 && level.time_ms < edge.time_ms) {
            struct span step = step_at(timeline, level.time_ms);
            amount area = level.value * (MIN(step.until_ms, edge.time_ms) - level.time_ms);
            add_point(points, (struct point){step.from_ms, area});
            timeline->total += area;
            level.time_ms = step.until_ms;
            if (points->len > max_points)
                return false;
        }
        level = (struct edge){edge.time_ms, level.readings + edge.readings, level.value + edge.value};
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
        int64_t covered_ms =
            snapshots_covered_ms(builder->merge->snapshots, step_at(timeline, point->time_ms));
        point->value = division_apply(&(struct division){.divisor = covered_ms}, point->value);
    }
    return true;
}

bool timeline_finish(struct timeline_builder *builder, struct span range, int64_t step_ms, int64_t origin_ms,
                     struct timeline *out, GError **error)
{
    /* With no data, an open end falls on the other one. */
    int64_t from_ms = range.from_ms, until_ms = range.until_ms;
    if (from_ms == TIME_MIN_MS)
        from_ms = builder->uploads ? builder->first_ms : until_ms == TIME_MAX_MS ? 0 : until_ms;
    if (until_ms == TIME_MAX_MS)
        until_ms = builder->uploads ? builder->end_ms : from_ms;

    *out = (struct timeline){.from_ms = from_ms,
                             .until_ms = until_ms,
                             .step_ms = step_ms ? step_ms : default_step(builder, until_ms - from_ms),
                             .origin_ms = origin_ms,
                             .series = builder->series};
    enum aggregation aggregation = aggregation_of(builder);
    g_array_sort(out->series, text_compare);
    for (size_t i = 0; i < out->series->len; i++) {
        struct timeline_series *series = &g_array_index(out->series, struct timeline_series, i);
        GArray *readings = series->points;
        series->points = arena_array(builder->merge->arena, sizeof(struct point));
        if (aggregation == AGGREGATION_SUM)
            add_up(readings, out, series->points);
        else if (aggregation == AGGREGATION_LATEST)
            follow(readings, range.until_ms, out, series->points);
        else if (!average(builder, readings, out, series->points, error))
            return false;
    }
    if (aggregation == AGGREGATION_AVERAGE)
        out->total = division_apply(
            &(struct division){.divisor = snapshots_divisor(builder->merge->snapshots)}, out->total);
    return true;
}
