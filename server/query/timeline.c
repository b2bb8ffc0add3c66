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

struct timeline_builder {
    struct merge *merge;
    const GArray *keys;
    struct intern_table *identities;
    GArray *series;
    GString *buffer;
    int64_t first_ms, end_ms;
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
    struct timeline_series series = {identity.bytes, values, arena_array(arena, sizeof(struct point))};
    g_array_append_val(builder->series, series);
}

static GArray *points_for(struct timeline_builder *builder, struct labels labels)
{
    GString *identity = g_string_truncate(builder->buffer, 0);
    for (size_t i = 0; i < builder->keys->len; i++)
        g_string_append_c(
            g_string_append(identity, labels_get(labels, g_array_index(builder->keys, const char *, i))),
            '\n');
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

void timeline_add_profile(void *context, const struct profile *profile)
{
    struct timeline_builder *builder = context;
    builder->first_ms = MIN(builder->first_ms, profile->start_ms);
    builder->end_ms = MAX(builder->end_ms, profile_end_ms(profile));
    /* An interval of 10 s that ran a little over still belongs with steps of 10 s. */
    int64_t span_ms = profile->duration_ns / NS_PER_MS;
    builder->spans[round_step(span_ms > 0 ? span_ms - span_ms / 20 : SECOND)]++;
    builder->uploads++;

    for (const struct series *series = profile->series; series < profile->series + profile->series_count;
         series++)
        add_point(points_for(builder, series->labels),
                  (struct point){profile->start_ms, value_of(builder->merge, profile->stacks, series)});
}

static int64_t default_step(const struct timeline_builder *builder, int64_t range_ms)
{
    size_t median = 0;
    for (size_t covered = builder->spans[0]; 2 * covered < builder->uploads;)
        covered += builder->spans[++median];
    return round_steps_ms[MAX(median, round_step((range_ms + TARGET_POINTS - 1) / TARGET_POINTS))];
}

static int compare_times(const void *left, const void *right)
{
    return amount_descending(((const struct point *)right)->time_ms, ((const struct point *)left)->time_ms);
}

static GArray *gather_into_steps(struct arena *arena, GArray *points, struct timeline *timeline)
{
    GArray *steps = arena_array(arena, sizeof(struct point));
    g_array_sort(points, compare_times);
    for (size_t i = 0; i < points->len; i++) {
        struct point point = g_array_index(points, struct point, i);
        add_point(steps, (struct point){point.time_ms - point.time_ms % timeline->step_ms, point.value});
        timeline->total += point.value;
    }
    return steps;
}

struct timeline timeline_finish(struct timeline_builder *builder, int64_t from_ms, int64_t until_ms,
                                int64_t step_ms)
{
    /* With no data, an open end falls on the other one. */
    if (from_ms == TIME_MIN_MS)
        from_ms = builder->uploads ? builder->first_ms : until_ms == TIME_MAX_MS ? 0 : until_ms;
    if (until_ms == TIME_MAX_MS)
        until_ms = builder->uploads ? builder->end_ms : from_ms;

    struct timeline timeline = {.from_ms = from_ms,
                                .until_ms = until_ms,
                                .step_ms = step_ms ? step_ms : default_step(builder, until_ms - from_ms),
                                .series = builder->series};
    g_array_sort(timeline.series, text_compare);
    for (size_t i = 0; i < timeline.series->len; i++) {
        struct timeline_series *series = &g_array_index(timeline.series, struct timeline_series, i);
        series->points = gather_into_steps(builder->merge->arena, series->points, &timeline);
    }
    return timeline;
}
