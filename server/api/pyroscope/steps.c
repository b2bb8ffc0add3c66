#include "api/pyroscope/steps.h"

#include <math.h>

#define MOST_SCALING 0.05

static int64_t time_at(const GArray *points, size_t index)
{
    return index < points->len ? g_array_index(points, struct point, index).time_ms : TIME_MAX_MS;
}

static GArray *add_missing(struct arena *arena, const struct timeline_series *series, int64_t until_ms)
{
    GArray *whole = arena_array(arena, sizeof(struct point));
    for (size_t i = 0, k = 0; MIN(time_at(series->points, i), time_at(series->missing, k)) < until_ms;)
        points_append(whole, time_at(series->points, i) <= time_at(series->missing, k)
                                 ? g_array_index(series->points, struct point, i++)
                                 : g_array_index(series->missing, struct point, k++));
    return whole;
}

/* Rounds the running sum and not each point, so that they gain exactly `more`. */
static void share_out(GArray *points, amount sum, amount more)
{
    amount passed = 0, given = 0;
    for (size_t i = 0; i < points->len; i++) {
        struct point *point = &g_array_index(points, struct point, i);
        passed += point->value;
        amount due = passed == sum ? more : (amount)round((double)passed / (double)sum * (double)more);
        point->value += due - given;
        given = due;
    }
}

const GArray *steps_make_whole(struct arena *arena, const struct timeline *timeline,
                               const struct timeline_series *series, enum aggregation aggregation)
{
    GArray *whole = add_missing(arena, series, timeline->with_strays.until_ms);
    if (aggregation != AGGREGATION_SUM)
        return whole;
    amount sum = points_sum(whole).value, more = points_sum(series->points).value - sum;
    if (fabs((double)more) > MOST_SCALING * fabs((double)sum))
        return series->points;
    share_out(whole, sum, more);
    return whole;
}
