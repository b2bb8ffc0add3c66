/* GET /services, /labels and /labels/NAME, and DELETE /services/NAME. */
#include "api/v1/endpoints.h"
#include "api/v1/parameters.h"
#include "base/log.h"
#include "base/times.h"
#include "query/services.h"

static void json_service(GString *out, const struct service_summary *summary)
{
    const struct service *service = summary->service;
    const struct extent *extent = &summary->extent;
    json_open_object(out, NULL);
    json_string(out, "name", service->name);
    json_string(out, "default_metric", service_default_metric(service)->name);
    JSON_COLUMN (out, "metrics", i, service->metric_count) {
        json_open_object(out, NULL);
        json_string(out, "name", service->metrics[i].name);
        json_string(out, "unit", service->metrics[i].unit);
        json_string(out, "aggregation", aggregation_names[service->metrics[i].aggregation]);
        json_close_object(out);
    }
    struct span span = dates_without_strays(summary->dates);
    json_integer(out, "from_ms", span.from_ms);
    json_integer(out, "until_ms", span.until_ms);
    json_integer(out, "all_from_ms", extent->from_ms);
    json_integer(out, "all_until_ms", extent->until_ms);
    struct liveness liveness = arrivals_liveness(&summary->arrivals);
    json_integer(out, "interval_ms", liveness.interval_ms);
    json_integer(out, "live_until_ms", liveness.live_until_ms);
    json_bool(out, "damaged", summary->is_damaged);
    json_integer(out, "uploads", extent->uploads);
    json_integer(out, "process_ns", summary->process_ns);
    json_open_object(out, "health");
    for (size_t i = 0; i < HEALTH_NAMED; i++)
        json_integer(out, health_names[i], extent->health[i]);
    json_close_object(out);
    json_close_object(out);
}

static void add_service_row(struct arena *arena, struct table *table, const struct service_summary *summary)
{
    const struct service *service = summary->service;
    const struct extent *extent = &summary->extent;
    struct span span = dates_without_strays(summary->dates);
    GString *metrics = arena_string(arena),
            *losses = g_string_append(arena_string(arena), summary->is_damaged ? "damaged" : "");
    for (size_t i = 0; i < service->metric_count; i++)
        g_string_append_printf(metrics, "%s%s", i > 0 ? "," : "", service->metrics[i].name);
    for (size_t i = HEALTH_TRUNCATED_CALLS; i <= HEALTH_LOST_UPLOADS; i++)
        if (extent->health[i] > 0)
            g_string_append_printf(losses, "%s%s=%s", losses->len ? "," : "", health_names[i],
                                   cell_integer(arena, extent->health[i]));
    TABLE_ADD(table, service->name, cell_integer(arena, extent->uploads), time_format(arena, span.from_ms),
              time_format(arena, span.until_ms), metrics->str, losses->len ? losses->str : "-");
}

bool api_services(struct request *request, struct arena *arena, GError **error)
{
    struct query query;
    GArray *services, *summaries;
    if (!request_open_query(request, arena, &query, error) ||
        !query_list_services(&query, request_text(request, "service"), &services, error) ||
        !query_services(query, services, &summaries, error))
        return false;

    if (request->as_text) {
        struct table table = table_create(arena, "lrllll");
        TABLE_ADD(&table, "SERVICE", "UPLOADS", "FROM", "UNTIL", "METRICS", "LOSSES");
        for (size_t i = 0; i < summaries->len; i++)
            add_service_row(arena, &table, &g_array_index(summaries, struct service_summary, i));
        table_write(&table, request->reply);
        return true;
    }
    json_open_object(request->reply, NULL);
    JSON_COLUMN (request->reply, "services", i, summaries->len)
        json_service(request->reply, &g_array_index(summaries, struct service_summary, i));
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
    struct query query;
    GArray *services;
    const GArray *found;
    if (!request_open_query(request, arena, &query, error) ||
        !query_list_services(&query, request_text(request, "service"), &services, error) ||
        !query_labels(query, services, request_text(request, "metric"), request->path_argument, &found,
                      error))
        return false;
    write_labels(request, found);
    return true;
}

void api_services_delete(struct request *request)
{
    const char *name = request->path_argument;
    if (store_drop_service(request->data.store, name, &request->error)) {
        log_line("dropped the service \"%s\", on request", name);
        request_write_deleted(request, name);
    }
    request->finish(request);
}
