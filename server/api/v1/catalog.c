/* GET /services, /labels and /labels/NAME. */
#include "merge/catalog.h"
#include "api/v1/endpoints.h"
#include "api/v1/query.h"
#include "api/v1/table.h"
#include "base/json.h"
#include "base/times.h"
#include "merge/dates.h"
#include "query/liveness.h"

static const char *const health_names[] = {
    [HEALTH_OVERHEAD_NS] = "overhead_ns",   [HEALTH_TRUNCATED_CALLS] = "truncated_calls",
    [HEALTH_LOST_TIMINGS] = "lost_timings", [HEALTH_LOST_VALUES] = "lost_values",
    [HEALTH_LOST_UPLOADS] = "lost_uploads", [HEALTH_CPU_SAMPLES] = "cpu_samples",
};

/* An SDK sends each kind of profile by itself, so only the spans of one metric add up to process time. */
struct summary {
    int64_t metric_id;
    struct extent extent;
    struct dates *dates;
    struct arrivals arrivals;
    int64_t latest_ms; /* Later dates are strays. */
    amount process_ns;
    bool is_damaged; /* The rest is then of what was read before the damage. */
};

static void summary_add_profile(void *context, const struct profile *profile)
{
    struct summary *summary = context;
    struct extent extent = profile_extent(profile);
    extent_add(&summary->extent, &extent);
    if (extent.uploads > 0)
        dates_add(summary->dates, (struct span){extent.from_ms, extent.until_ms}, extent.uploads);
    if (extent.from_ms <= summary->latest_ms)
        arrivals_add(&summary->arrivals, profile);
    if (profile_records(profile, summary->metric_id))
        summary->process_ns += extent.process_ns;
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
    for (size_t i = 0; i < G_N_ELEMENTS(health_names); i++)
        json_integer(out, health_names[i], extent->health[i]);
    json_close_object(out);
    json_close_object(out);
}

static void add_service_row(struct arena *arena, struct table *table, const struct service *service,
                            const struct summary *summary)
{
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

static bool summarise(struct query *query, const struct service *service, struct summary *out, GError **error)
{
    struct scan_parts parts = {.recorded = service_default_metric(service)};
    *out = (struct summary){parts.recorded->id, .dates = dates_create(query->arena),
                            .latest_ms = time_now_ms() + MAX_FUTURE_MS};
    query->selection.service = service;
    if (!query_scan(query, (struct needs){0}, parts, summary_add_profile, out, error))
        return false;
    snapshot_forget(query->snapshot);
    return true;
}

/* Damage to one service must not hide the others. It may be only to a rollup, so the uploads are tried too.
 */
static bool summarise_around_damage(struct query *query, const struct service *service, struct summary *out,
                                    GError **error)
{
    if (summarise(query, service, out, error) || !snapshot_clear_damage(query->snapshot, error))
        return !*error;
    snapshot_hide_rollups(query->snapshot, true);
    bool is_whole = summarise(query, service, out, error);
    snapshot_hide_rollups(query->snapshot, false);
    out->is_damaged = !is_whole;
    return is_whole || snapshot_clear_damage(query->snapshot, error);
}

static bool is_listed(const struct summary *summary)
{
    return summary->extent.uploads > 0 || summary->is_damaged;
}

bool api_services(struct request *request, struct arena *arena, GError **error)
{
    struct query query;
    GArray *services;
    if (!query_open_services(&query, request, arena, &services, error))
        return false;
    const struct service *all = (const struct service *)services->data;
    struct summary *summaries = ARENA_NEW(arena, struct summary, services->len);
    for (size_t i = 0; i < services->len; i++)
        if (!summarise_around_damage(&query, &all[i], &summaries[i], error))
            return false;

    if (request->as_text) {
        struct table table = table_create(arena, "lrllll");
        TABLE_ADD(&table, "SERVICE", "UPLOADS", "FROM", "UNTIL", "METRICS", "LOSSES");
        for (size_t i = 0; i < services->len; i++)
            if (is_listed(&summaries[i]))
                add_service_row(arena, &table, &all[i], &summaries[i]);
        table_write(&table, request->reply);
        return true;
    }
    json_open_object(request->reply, NULL);
    json_open_array(request->reply, "services");
    for (size_t i = 0; i < services->len; i++)
        if (is_listed(&summaries[i]))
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
    struct query query;
    GArray *services;
    if (!query_open_services(&query, request, arena, &services, error))
        return false;

    /* A metric keeps the services that have it. If none does, the last one's complaint stands. */
    struct label_search search = {request->path_argument, intern_table_create(arena)};
    size_t scanned = 0;
    for (size_t i = 0; i < services->len; i++) {
        query.selection.service = &g_array_index(services, struct service, i);
        bool last_chance = scanned == 0 && i + 1 == services->len;
        if (!service_find_metric(query.selection.service, request_text(request, "metric"), &query.metric,
                                 last_chance ? error : NULL)) {
            if (last_chance)
                return false;
            continue;
        }
        if (!query_scan(&query, query_label_needs(&query, search.key), (struct scan_parts){0},
                        label_search_add_profile, &search, error))
            return false;
        snapshot_forget(query.snapshot);
        scanned++;
    }
    write_labels(request, intern_sorted_texts(search.found, arena));
    return true;
}
