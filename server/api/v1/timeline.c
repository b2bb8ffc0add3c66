/* GET /timeline. */
#include "api/v1/endpoints.h"
#include "api/v1/parameters.h"
#include "base/times.h"
#include "query/results.h"

static bool read_step(const struct request *request, int64_t *step_ms, GError **error)
{
    const char *text = request_text(request, "step");
    *step_ms = 0;
    if (text && !duration_parse(text, step_ms, error))
        return FAIL_IN(error, "step: ");
    return !text || *step_ms > 0 || FAIL(error, FAILURE_PARAMETER, "step: the shortest is 1ms");
}

static void json_points(const struct reply *reply, const char *key, const GArray *points)
{
    GString *out = reply->out;
    JSON_COLUMN (out, key, i, points->len) {
        struct point point = g_array_index(points, struct point, i);
        json_open_array(out, NULL);
        json_integer(out, NULL, point.time_ms);
        json_decimal(out, NULL, point.value, reply->query.decimals);
        json_close_array(out);
    }
}

static void json_series(const struct reply *reply, const struct timeline_series *series, const GArray *keys)
{
    GString *out = reply->out;
    json_open_object(out, NULL);
    json_group(out, keys, series->values);
    json_points(reply, "points", series->points);
    if (series->missing->len > 0)
        json_points(reply, "missing", series->missing);
    const struct point *points = (const struct point *)series->points->data;
    if (query_is_estimated(&reply->query))
        JSON_COLUMN (out, "intervals", i, series->points->len)
            json_interval(reply, NULL, points[i].value, points[i].variance);
    json_close_object(out);
}

static void json_timeline(const struct reply *reply, const struct timeline *timeline, const GArray *keys)
{
    GString *out = reply->out;
    json_integer(out, "step_ms", timeline->steps.length_ms);
    json_integer(out, "from_ms", timeline->from_ms);
    json_integer(out, "until_ms", timeline->until_ms);
    json_integer(out, "all_from_ms", timeline->with_strays.from_ms);
    json_integer(out, "all_until_ms", timeline->with_strays.until_ms);
    JSON_COLUMN (out, "series", i, timeline->series->len)
        json_series(reply, &g_array_index(timeline->series, struct timeline_series, i), keys);
}

static void add_series_rows(const struct reply *reply, struct table *table,
                            const struct timeline_series *series, const GArray *keys)
{
    const char *labels = group_describe(reply->arena, keys, series->values);
    const struct point *missing = (const struct point *)series->missing->data;
    for (size_t i = 0, k = 0; i < series->points->len; i++) {
        struct point point = g_array_index(series->points, struct point, i);
        while (k < series->missing->len && missing[k].time_ms < point.time_ms)
            k++;
        bool is_cut = k < series->missing->len && missing[k].time_ms == point.time_ms;
        TABLE_ADD(table, time_format(reply->arena, point.time_ms), cell_amount(reply, point.value),
                  cell_interval(reply, point.value, point.variance), labels,
                  is_cut ? arena_printf(reply->arena, "(of about %s in the whole step)",
                                        cell_amount(reply, point.value + missing[k].value))
                         : "");
    }
}

static void text_timeline(const struct reply *reply, const struct timeline *timeline, const GArray *keys)
{
    struct table table = table_create(reply->arena, "lrrll");
    TABLE_ADD(&table, "TIME", "VALUE", interval_heading(reply), keys->len > 0 ? "LABELS" : "", "");
    for (size_t i = 0; i < timeline->series->len; i++)
        add_series_rows(reply, &table, &g_array_index(timeline->series, struct timeline_series, i), keys);
    table_write(&table, reply->out);
    g_string_append_printf(reply->out, "\nEach step is %ss.\n",
                           cell_decimal(reply->arena, timeline->steps.length_ms, 3));
}

static void json_process_time(GString *out, const GArray *points)
{
    JSON_COLUMN (out, "process_time", i, points->len) {
        struct process_point point = g_array_index(points, struct process_point, i);
        json_open_object(out, NULL);
        json_integer(out, "time_ms", point.time_ms);
        json_integer(out, "process_ns", point.process_ns);
        json_real(out, "processes", point.processes);
        json_close_object(out);
    }
}

bool api_timeline(struct request *request, struct arena *arena, GError **error)
{
    int64_t step_ms;
    const GArray *keys;
    struct reply reply;
    struct timeline timeline;
    GArray *process_time = NULL;
    bool with_process_time = false;
    if (!request_flag(request, "process_time", &with_process_time, error) ||
        !read_step(request, &step_ms, error) || !request_group_keys(request, arena, NULL, &keys, error) ||
        !request_open_reply(request, arena, &reply, error) ||
        !query_timeline(&reply.query, request_text(request, "function"), keys, step_ms, 0, &timeline, error))
        return false;
    reply_write_header(&reply, timeline.total, timeline.total_variance);
    if (request->as_text) {
        text_timeline(&reply, &timeline, keys);
        return true;
    }
    if (with_process_time && !query_process_time(reply.query, timeline.steps, &process_time, error))
        return false;
    json_timeline(&reply, &timeline, keys);
    if (process_time)
        json_process_time(reply.out, process_time);
    json_close_object(reply.out);
    return true;
}
