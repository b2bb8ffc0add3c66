/* GET /services, /labels and /labels/NAME. */
#include "base/json.h"
#include "base/times.h"
#include "http/api.h"
#include "http/selection.h"
#include "http/table.h"
#include "query/catalog.h"

static const char *const health_names[HEALTH_COUNT] = {
    [HEALTH_OVERHEAD_NS] = "overhead_ns",   [HEALTH_TRUNCATED_CALLS] = "truncated_calls",
    [HEALTH_LOST_TIMINGS] = "lost_timings", [HEALTH_LOST_VALUES] = "lost_values",
    [HEALTH_LOST_UPLOADS] = "lost_uploads", [HEALTH_CPU_SAMPLES] = "cpu_samples",
};

/* An SDK sends each kind of profile by itself, so only the spans of one metric add up to process time. */
struct summary {
    int64_t metric_id;
    struct extent extent;
    amount process_ns;
};

static void summary_add_profile(void *context, const struct profile *profile)
{
    struct summary *summary = context;
    extent_add_profile(&summary->extent, profile);
    if (profile_records(profile, summary->metric_id))
        summary->process_ns += profile_extent(profile).process_ns;
}

static void json_service(GString *out, const struct service *service, const struct summary *summary)
{
    const struct extent *extent = &summary->extent;
    json_open_object(out, NULL);
    json_string(out, "name", service->name);
    json_string(out, "default_metric", service_default_metric(service)->name);
    json_open_array(out, "metrics");
    for (size_t i = 0; i < service->metric_count; i++) {
        json_open_object(out, NULL);
        json_string(out, "name", service->metrics[i].name);
        json_string(out, "unit", service->metrics[i].unit);
        json_string(out, "aggregation", aggregation_names[service->metrics[i].aggregation]);
        json_close_object(out);
    }
    json_close_array(out);
    json_integer(out, "from_ms", extent->from_ms);
    json_integer(out, "until_ms", extent->until_ms);
    json_integer(out, "uploads", extent->uploads);
    json_integer(out, "process_ns", summary->process_ns);
    json_open_object(out, "health");
    for (size_t i = 0; i < HEALTH_COUNT; i++)
        json_integer(out, health_names[i], extent->health[i]);
    json_close_object(out);
    json_close_object(out);
}

static void add_service_row(struct arena *arena, struct table *table, const struct service *service,
                            const struct extent *extent)
{
    GString *metrics = arena_string(arena), *losses = arena_string(arena);
    for (size_t i = 0; i < service->metric_count; i++)
        g_string_append_printf(metrics, "%s%s", i > 0 ? "," : "", service->metrics[i].name);
    for (size_t i = HEALTH_TRUNCATED_CALLS; i <= HEALTH_LOST_UPLOADS; i++)
        if (extent->health[i] > 0)
            g_string_append_printf(losses, "%s%s=%s", losses->len ? "," : "", health_names[i],
                                   cell_integer(arena, extent->health[i]));
    TABLE_ADD(table, service->name, cell_integer(arena, extent->uploads), time_format(arena, extent->from_ms),
              time_format(arena, extent->until_ms), metrics->str, losses->len ? losses->str : "-");
}

bool api_services(struct request *request, struct arena *arena, GError **error)
{
    struct view view;
    GArray *services;
    if (!view_open_services(&view, request, arena, &services, error))
        return false;
    const struct service *all = (const struct service *)services->data;
    struct summary *summaries = ARENA_NEW(arena, struct summary, services->len);
    for (size_t i = 0; i < services->len; i++) {
        view.selection.service = &all[i];
        struct scan_parts parts = {.recorded = service_default_metric(&all[i])};
        summaries[i].metric_id = parts.recorded->id;
        if (!view_scan(&view, (struct needs){0}, parts, summary_add_profile, &summaries[i], error))
            return false;
        snapshot_forget(view.snapshot);
    }

    if (request->as_text) {
        struct table table = table_create(arena, "lrllll");
        TABLE_ADD(&table, "SERVICE", "UPLOADS", "FROM", "UNTIL", "METRICS", "LOSSES");
        for (size_t i = 0; i < services->len; i++)
            if (summaries[i].extent.uploads > 0)
                add_service_row(arena, &table, &all[i], &summaries[i].extent);
        table_write(&table, request->reply);
        return true;
    }
    json_open_object(request->reply, NULL);
    json_open_array(request->reply, "services");
    for (size_t i = 0; i < services->len; i++)
        if (summaries[i].extent.uploads > 0)
            json_service(request->reply, &all[i], &summaries[i]);
    json_close_array(request->reply);
    json_close_object(request->reply);
    return true;
}

static void write_labels(struct request *request, const GArray *found)
{
    GString *out = request->reply;
    if (request->as_text) {
        for (size_t i = 0; i < found->len; i++)
            g_string_append_printf(out, "%s\n", g_array_index(found, const char *, i));
        return;
    }
    json_open_object(out, NULL);
    if (request->path_argument)
        json_string(out, "name", request->path_argument);
    json_strings(out, request->path_argument ? "values" : "labels", found);
    json_close_object(out);
}

bool api_labels(struct request *request, struct arena *arena, GError **error)
{
    struct view view;
    GArray *services;
    if (!view_open_services(&view, request, arena, &services, error))
        return false;

    /* A metric keeps the services that have it. If none does, the last one's complaint stands. */
    struct label_census census = {request->path_argument, intern_table_create(arena)};
    size_t scanned = 0;
    for (size_t i = 0; i < services->len; i++) {
        view.selection.service = &g_array_index(services, struct service, i);
        bool last_chance = scanned == 0 && i + 1 == services->len;
        if (!service_find_metric(view.selection.service, request_text(request, "metric"), &view.metric,
                                 last_chance ? error : NULL)) {
            if (last_chance)
                return false;
            continue;
        }
        if (!view_scan(&view, view_label_needs(&view, census.key), (struct scan_parts){0},
                       label_census_add_profile, &census, error))
            return false;
        snapshot_forget(view.snapshot);
        scanned++;
    }
    write_labels(request, intern_sorted_texts(census.found, arena));
    return true;
}
