/* GET /timeline. */
#include <string.h>

#include "base/intern.h"
#include "base/json.h"
#include "base/times.h"
#include "http/api.h"
#include "http/estimates.h"
#include "http/selection.h"
#include "http/table.h"
#include "query/timeline.h"

static bool read_step(const struct request *request, int64_t *step_ms, GError **error)
{
    const char *text = request_text(request, "step");
    *step_ms = 0;
    if (text && !duration_parse(text, step_ms, error))
        return FAIL_IN(error, "step: ");
    return !text || *step_ms > 0 || FAIL(error, FAILURE_PARAMETER, "step: the shortest is 1ms");
}

static bool read_keys(const struct request *request, struct arena *arena, GArray **out, GError **error)
{
    const char *text = request_text(request, "by");
    struct intern_table *keys = intern_table_create(arena);
    for (char *rest = text ? arena_text(arena, text) : NULL; rest;) {
        const char *key = g_strstrip(strsep(&rest, ","));
        if (*key == '\0' || key[label_key_length(key)] != '\0')
            return FAIL(error, FAILURE_PARAMETER,
                        "by: \"%s\" is not a label key; write by=host or by=host,thread", key);
        intern_text(keys, key);
    }
    *out = intern_sorted_texts(keys, arena);
    return true;
}

static void json_series(const struct view *view, const struct timeline_series *series, const GArray *keys)
{
    GString *out = view->request->reply;
    json_open_object(out, NULL);
    json_open_object(out, "labels");
    for (size_t i = 0; i < keys->len; i++)
        json_string(out, g_array_index(keys, const char *, i), series->values[i]);
    json_close_object(out);
    json_open_array(out, "points");
    for (size_t i = 0; i < series->points->len; i++) {
        struct point point = g_array_index(series->points, struct point, i);
        json_open_array(out, NULL);
        json_integer(out, NULL, point.time_ms);
        json_decimal(out, NULL, point.value, view->decimals);
        json_close_array(out);
    }
    json_close_array(out);
    const struct point *points = (const struct point *)series->points->data;
    if (view_is_estimated(view))
        JSON_COLUMN (out, "intervals", i, series->points->len)
            json_interval(view, NULL, points[i].value, points[i].variance);
    json_close_object(out);
}

static void json_timeline(const struct view *view, const struct timeline *timeline, const GArray *keys)
{
    GString *out = view->request->reply;
    json_integer(out, "step_ms", timeline->step_ms);
    json_integer(out, "from_ms", timeline->from_ms);
    json_integer(out, "until_ms", timeline->until_ms);
    json_integer(out, "all_from_ms", timeline->with_strays.from_ms);
    json_integer(out, "all_until_ms", timeline->with_strays.until_ms);
    json_open_array(out, "series");
    for (size_t i = 0; i < timeline->series->len; i++)
        json_series(view, &g_array_index(timeline->series, struct timeline_series, i), keys);
    json_close_array(out);
    json_close_object(out);
}

static void add_series_rows(const struct view *view, struct table *table,
                            const struct timeline_series *series, const GArray *keys)
{
    GString *labels = arena_string(view->arena);
    for (size_t i = 0; i < keys->len; i++)
        g_string_append_printf(labels, "%s%s=%s", i > 0 ? "," : "", g_array_index(keys, const char *, i),
                               series->values[i]);
    for (size_t i = 0; i < series->points->len; i++) {
        struct point point = g_array_index(series->points, struct point, i);
        TABLE_ADD(table, time_format(view->arena, point.time_ms), view_cell(view, point.value),
                  cell_interval(view, point.value, point.variance), labels->str);
    }
}

static void text_timeline(const struct view *view, const struct timeline *timeline, const GArray *keys)
{
    struct table table = table_create(view->arena, "lrrl");
    TABLE_ADD(&table, "TIME", "VALUE", interval_heading(view), keys->len > 0 ? "LABELS" : "");
    for (size_t i = 0; i < timeline->series->len; i++)
        add_series_rows(view, &table, &g_array_index(timeline->series, struct timeline_series, i), keys);
    table_write(&table, view->request->reply);
    g_string_append_printf(view->request->reply, "\nEach step is %ss.\n",
                           cell_decimal(view->arena, timeline->step_ms, 3));
}

bool api_timeline(struct request *request, struct arena *arena, GError **error)
{
    const char *function = request_text(request, "function");
    int64_t step_ms;
    GArray *keys;
    struct view view;
    struct timeline timeline;
    if (!read_step(request, &step_ms, error) || !read_keys(request, arena, &keys, error) ||
        !view_open(&view, request, arena, error) ||
        !view_build_timeline(&view, function, keys, step_ms, 0, &timeline, error))
        return false;
    view_write_header(&view, timeline.total, timeline.total_variance);
    (request->as_text ? text_timeline : json_timeline)(&view, &timeline, keys);
    return true;
}
