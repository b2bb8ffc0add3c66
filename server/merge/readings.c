#include "merge/readings.h"

#include <math.h>

#include "base/query_budget.h"
#include "base/sort.h"

/* Where a reading starts or stops holding. */
struct edge {
    int64_t time_ms;
    int readings; /* 0 for a rollup's. */
    int unsure;   /* Those of them whose variance is not known. A NaN could not be taken off again. */
    amount value;
    double variance;
};

void points_append(GArray *points, struct point point)
{
    struct point *last = points->len ? &g_array_index(points, struct point, points->len - 1) : NULL;
    if (last && last->time_ms == point.time_ms) {
        last->value += point.value;
        last->variance += point.variance;
    } else {
        g_array_append_val(points, point);
    }
}

struct point points_sum(const GArray *points)
{
    struct point sum = {0};
    for (size_t i = 0; i < points->len; i++) {
        sum.value += g_array_index(points, struct point, i).value;
        sum.variance += g_array_index(points, struct point, i).variance;
    }
    return sum;
}

/* Readings and edges both open with their time. */
/* The part of its value that lies before an instant after its start, to the nearest whole number. */
static amount part_before(const struct reading *reading, int64_t time_ms)
{
    if (time_ms >= reading->span.until_ms)
        return reading->value;
    amount length = reading->span.until_ms - reading->span.from_ms, part = time_ms - reading->span.from_ms;
    return reading->value / length * part + (reading->value % length * part + length / 2) / length;
}

static double share_within(const struct reading *reading, struct span step)
{
    struct span span = reading->span;
    return span.until_ms <= step.until_ms && span.from_ms >= step.from_ms
               ? 1
               : (double)(MIN(span.until_ms, step.until_ms) - MAX(span.from_ms, step.from_ms)) /
                     (double)(span.until_ms - span.from_ms);
}

bool readings_spread(GArray *readings, struct steps steps, size_t max_points, GArray *points)
{
    g_array_sort(readings, compare_int64);
    /* No step is missing between the one in which a reading starts and the last. */
    size_t first = 0;
    for (size_t i = 0; i < readings->len; i++) {
        const struct reading *reading = &g_array_index(readings, struct reading, i);
        struct span step = step_at(steps, reading->span.from_ms);
        while (first < points->len && g_array_index(points, struct point, first).time_ms < step.from_ms)
            first++;
        amount given = 0;
        for (size_t k = first; k == first || step.from_ms < reading->span.until_ms; k++) {
            if (k == points->len)
                points_append(points, (struct point){.time_ms = step.from_ms});
            if (points->len > max_points || !query_budget_has_room(0))
                return false;
            struct point *point = &g_array_index(points, struct point, k);
            amount before = part_before(reading, step.until_ms);
            point->value += before - given;
            point->variance += reading->variance * share_within(reading, step);
            given = before;
            step = (struct span){step.until_ms, step.until_ms + steps.length_ms};
        }
    }
    return true;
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
    g_array_sort(edges, compare_int64);
    return edges;
}

void readings_follow(const GArray *readings, struct steps steps, int64_t until_ms, GArray *points)
{
    SCOPED_ARENA(arena);
    const GArray *edges = edges_of(&arena, readings);
    for (size_t i = 0; i < edges->len && g_array_index(edges, struct edge, i).time_ms < until_ms; i++) {
        struct edge edge = g_array_index(edges, struct edge, i);
        points_append(points, (struct point){step_at(steps, edge.time_ms).from_ms, NAN, edge.value});
    }
    amount level = 0;
    for (size_t i = 0; i < points->len; i++)
        g_array_index(points, struct point, i).value = level += g_array_index(points, struct point, i).value;
}

bool readings_integrate(const GArray *readings, struct steps steps, size_t max_points, GArray *points)
{
    SCOPED_ARENA(arena);
    const GArray *edges = edges_of(&arena, readings);
    struct edge level = {0};
    for (size_t i = 0; i < edges->len; i++) {
        struct edge edge = g_array_index(edges, struct edge, i);
        while (level.readings > 0 && level.time_ms < edge.time_ms) {
            struct span step = step_at(steps, level.time_ms);
            int64_t held_ms = MIN(step.until_ms, edge.time_ms) - level.time_ms;
            double variance = level.unsure > 0 ? NAN : level.variance * (double)held_ms;
            points_append(points, (struct point){step.from_ms, variance, level.value * held_ms});
            level.time_ms = step.until_ms;
            if (points->len > max_points || !query_budget_has_room(0))
                return false;
        }
        if (edge.readings == 0) {
            points_append(points,
                          (struct point){step_at(steps, edge.time_ms).from_ms, edge.variance, edge.value});
            edge = (struct edge){.time_ms = edge.time_ms};
        }
        level = (struct edge){edge.time_ms, level.readings + edge.readings, level.unsure + edge.unsure,
                              level.value + edge.value, level.variance + edge.variance};
    }
    return true;
}

/* How early or late an upload may be, beyond a twentieth of its interval. */
#define SLACK_MS (2 * SECOND_MS)

void pending_uploads_note(struct pending_uploads *pending, const struct reading *reading)
{
    bool is_first = pending->last_end_ms == 0;
    pending->first_start_ms = MIN(is_first ? TIME_MAX_MS : pending->first_start_ms, reading->span.from_ms);
    pending->last_start_ms = MAX(pending->last_start_ms, reading->span.from_ms);
    pending->last_end_ms = MAX(pending->last_end_ms, reading->span.until_ms);
}

/* Whether the next upload of the reading's process has not come, and is not overdue. A single file has none.
 */
static bool has_pending_successor(const struct pending_uploads *pending, const struct reading *reading)
{
    int64_t interval_ms = reading->interval_ms, slack_ms = SLACK_MS + interval_ms / 20;
    int64_t due_ms = reading->span.until_ms + interval_ms;
    bool is_last = reading->span.until_ms > pending->last_start_ms + 1 + interval_ms / 200 ||
                   due_ms > pending->now_ms + slack_ms;
    return interval_ms > 0 && is_last && due_ms > pending->now_ms - slack_ms &&
           pending->first_start_ms < reading->span.from_ms - interval_ms / 2;
}

void pending_uploads_predict(const struct pending_uploads *pending, const GArray *readings, bool is_gauge,
                             int64_t until_ms, GArray *out)
{
    for (size_t i = 0; i < readings->len; i++) {
        const struct reading *reading = &g_array_index(readings, struct reading, i);
        if (reading->span.until_ms >= until_ms || !has_pending_successor(pending, reading))
            continue;
        struct reading next = {{reading->span.until_ms, until_ms}, reading->value, .variance = NAN};
        if (!is_gauge)
            next.value = (amount)round((double)reading->value / (double)reading->interval_ms *
                                       (double)(until_ms - next.span.from_ms));
        g_array_append_val(out, next);
    }
}
