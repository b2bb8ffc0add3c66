/* GET /timeline. */
#include "merge/timeline.h"
#include "api/v1/endpoints.h"
#include "api/v1/estimates.h"
#include "api/v1/grouping.h"
#include "api/v1/query.h"
#include "api/v1/table.h"
#include "base/json.h"
#include "base/times.h"
#include "merge/process_time.h"

static bool read_step(const struct request *request, int64_t *step_ms, GError **error)
{
    const char *text = request_text(request, "step");
    *step_ms = 0;
    if (text && !duration_parse(text, step_ms, error))
        return FAIL_IN(error, "step: ");
    return !text || *step_ms > 0 || FAIL(error, FAILURE_PARAMETER, "step: the shortest is 1ms");
}

static void json_points(const struct query *query, const char *key, const GArray *points)
{
    GString *out = query->request->reply;
    JSON_COLUMN (out, key, i, points->len) {
        struct point point = g_array_index(points, struct point, i);
        json_open_array(out, NULL);
        json_integer(out, NULL, point.time_ms);
        json_decimal(out, NULL, point.value, query->decimals);
        json_close_array(out);
    }
}

static void json_series(const struct query *query, const struct timeline_series *series, const GArray *keys)
{
    GString *out = query->request->reply;
    json_open_object(out, NULL);
    json_group(out, keys, series->values);
    json_points(query, "points", series->points);
    if (series->missing->len > 0)
        json_points(query, "missing", series->missing);
    const struct point *points = (const struct point *)series->points->data;
    if (query_is_estimated(query))
        JSON_COLUMN (out, "intervals", i, series->points->len)
            json_interval(query, NULL, points[i].value, points[i].variance);
    json_close_object(out);
}

static void json_timeline(const struct query *query, const struct timeline *timeline, const GArray *keys)
{
    GString *out = query->request->reply;
    json_integer(out, "step_ms", timeline->steps.length_ms);
    json_integer(out, "from_ms", timeline->from_ms);
    json_integer(out, "until_ms", timeline->until_ms);
    json_integer(out, "all_from_ms", timeline->with_strays.from_ms);
    json_integer(out, "all_until_ms", timeline->with_strays.until_ms);
    json_open_array(out, "series");
    for (size_t i = 0; i < timeline->series->len; i++)
        json_series(query, &g_array_index(timeline->series, struct timeline_series, i), keys);
    json_close_array(out);
}

/* A gauge's uploads may reach in from before the range, and a rollup's extent does not show its gaps. */
static bool json_process_time(struct query query, struct steps steps, GError **error)
{
    bool is_gauge = query.metric->aggregation == AGGREGATION_AVERAGE;
    query.selection.reach_ms = query.metric->longest_span_ms;
    struct process_time time = process_time_create(query.arena, query.metric->id);
    GArray *points = arena_array(query.arena, sizeof(struct point));
    if (!query_scan(&query, (struct needs){.step_ms = steps.length_ms, .narrower_than_ms = is_gauge},
                    (struct scan_parts){.recorded = query.metric}, process_time_add_profile, &time, error) ||
        !process_time_finish(&time, steps, points, error))
        return false;
    GString *out = query.request->reply;
    JSON_COLUMN (out, "process_time", i, points->len) {
        struct point point = g_array_index(points, struct point, i);
        int64_t covered_ms = MAX(coverage_ms(&time.coverage, step_at(steps, point.time_ms)), 1);
        json_open_object(out, NULL);
        json_integer(out, "time_ms", point.time_ms);
        json_integer(out, "process_ns", point.value);
        json_real(out, "processes", (double)point.value / NS_PER_MS / (double)covered_ms);
        json_close_object(out);
    }
    return true;
}

static void add_series_rows(const struct query *query, struct table *table,
                            const struct timeline_series *series, const GArray *keys)
{
    const char *labels = group_describe(query->arena, keys, series->values);
    const struct point *missing = (const struct point *)series->missing->data;
    for (size_t i = 0, k = 0; i < series->points->len; i++) {
        struct point point = g_array_index(series->points, struct point, i);
        while (k < series->missing->len && missing[k].time_ms < point.time_ms)
            k++;
        bool is_cut = k < series->missing->len && missing[k].time_ms == point.time_ms;
        TABLE_ADD(table, time_format(query->arena, point.time_ms), query_cell(query, point.value),
                  cell_interval(query, point.value, point.variance), labels,
                  is_cut ? arena_printf(query->arena, "(of about %s in the whole step)",
                                        query_cell(query, point.value + missing[k].value))
                         : "");
    }
}

static void text_timeline(const struct query *query, const struct timeline *timeline, const GArray *keys)
{
    struct table table = table_create(query->arena, "lrrll");
    TABLE_ADD(&table, "TIME", "VALUE", interval_heading(query), keys->len > 0 ? "LABELS" : "", "");
    for (size_t i = 0; i < timeline->series->len; i++)
        add_series_rows(query, &table, &g_array_index(timeline->series, struct timeline_series, i), keys);
    table_write(&table, query->request->reply);
    g_string_append_printf(query->request->reply, "\nEach step is %ss.\n",
                           cell_decimal(query->arena, timeline->steps.length_ms, 3));
}

bool api_timeline(struct request *request, struct arena *arena, GError **error)
{
    const char *function = request_text(request, "function");
    int64_t step_ms;
    const GArray *keys;
    struct query query;
    struct timeline timeline;
    bool with_process_time = false;
    if (!request_flag(request, "process_time", &with_process_time, error) ||
        !read_step(request, &step_ms, error) || !request_group_keys(request, arena, NULL, &keys, error) ||
        !query_open(&query, request, arena, error) ||
        !query_build_timeline(&query, function, keys, step_ms, 0, &timeline, error))
        return false;
    query_write_header(&query, timeline.total, timeline.total_variance);
    if (request->as_text) {
        text_timeline(&query, &timeline, keys);
        return true;
    }
    json_timeline(&query, &timeline, keys);
    if (with_process_time && !json_process_time(query, timeline.steps, error))
        return false;
    json_close_object(request->reply);
    return true;
}
