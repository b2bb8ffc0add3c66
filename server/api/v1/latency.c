/* GET /latency. */
#include "merge/latency.h"
#include "api/v1/endpoints.h"
#include "api/v1/query.h"
#include "api/v1/table.h"
#include "base/json.h"
#include "merge/catalog.h"

static const struct {
    unsigned percent;
    const char *key;
} percentiles[] = {{50, "p50_ns"}, {90, "p90_ns"}, {99, "p99_ns"}};

static void json_latency(const struct query *query, const struct latency *latency, amount lost)
{
    GString *out = query->request->reply;
    struct calls calls = latency_calls(latency);
    bool any = latency->weight > 0;
    json_open_object(out, NULL);
    json_function_names(out, latency->merge->functions, latency->merge->focus);
    json_calls(out, calls);
    json_integer(out, "timed", latency->timed);
    json_integer(out, "lost_timings", lost);
    for (size_t i = 0; i < G_N_ELEMENTS(percentiles); i++)
        json_integer_or_null(out, percentiles[i].key,
                             any ? latency_percentile_ns(latency, percentiles[i].percent) : 0, any);
    json_integer_or_null(out, "max_ns", latency->max_ns, any || latency->timed > 0);
    json_open_array(out, "buckets");
    for (unsigned bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
        if (latency->weights[bucket] == 0)
            continue;
        json_open_object(out, NULL);
        json_integer(out, "from_ns", latency_bucket_start_ns(bucket));
        json_integer(out, "until_ns", latency_bucket_start_ns(bucket + 1));
        json_integer(out, "count", latency->weights[bucket]);
        json_close_object(out);
    }
    json_close_array(out);
    json_close_object(out);
}

/* A row for each doubling, since one for each bucket would not fit a screen. */
static void text_histogram(const struct query *query, const struct latency *latency)
{
    struct arena *arena = query->arena;
    struct table table = table_create(arena, "rrrrl");
    TABLE_ADD(&table, "FROM", "UNTIL", "CALLS", "SHARE", "");
    for (unsigned first = 0; first < LATENCY_BUCKETS; first += 8) {
        amount weight = 0;
        for (unsigned bucket = first; bucket < first + 8; bucket++)
            weight += latency->weights[bucket];
        if (weight > 0)
            TABLE_ADD(&table, cell_duration(arena, latency_bucket_start_ns(first)),
                      cell_duration(arena, latency_bucket_start_ns(first + 8)), cell_integer(arena, weight),
                      cell_percent(arena, weight, latency->weight), cell_bar(weight, latency->weight));
    }
    table_write(&table, g_string_append_c(query->request->reply, '\n'));
}

static void text_latency(const struct query *query, const struct latency *latency, amount lost)
{
    struct arena *arena = query->arena;
    struct calls calls = latency_calls(latency);
    bool any = latency->weight > 0;
    struct table table = table_create(arena, "rrrrrrl");
    TABLE_ADD(&table, "CALLS", "TIMED", "P50", "P90", "P99", "MAX", "FUNCTION");
    TABLE_ADD(&table, cell_calls(arena, calls), cell_integer(arena, latency->timed));
    for (size_t i = 0; i < G_N_ELEMENTS(percentiles); i++)
        TABLE_ADD(&table,
                  any ? cell_duration(arena, latency_percentile_ns(latency, percentiles[i].percent)) : "-");
    TABLE_ADD(&table, any ? cell_duration(arena, latency->max_ns) : "-",
              function_display_name(latency->merge->functions, latency->merge->focus));
    table_write(&table, query->request->reply);
    if (any)
        text_histogram(query, latency);
    if (lost > 0)
        g_string_append_printf(
            query->request->reply,
            "\nAgents lost %s timings for lack of memory, some of which may be this function's.\n",
            cell_integer(arena, lost));
    if (calls.partial)
        g_string_append(query->request->reply, PARTIAL_NOTE);
}

bool api_latency(struct request *request, struct arena *arena, GError **error)
{
    const char *function;
    struct query query;
    struct latency *latency = ARENA_NEW(arena, struct latency, 1);
    if (!request_required(request, "function", &function, error) ||
        !query_open(&query, request, arena, error) ||
        !query_start_merge(&query, function, &latency->merge, error))
        return false;

    struct scan_parts parts = {
        .metrics = {service_calls_metric(query.selection.service)}, .rows = true, .latencies = true};
    struct extent extent = {0};
    if (!query_scan(&query, (struct needs){0}, (struct scan_parts){0}, extent_add_profile, &extent, error) ||
        !query_scan(&query, (struct needs){0}, parts, latency_add_profile, latency, error))
        return false;
    (request->as_text ? text_latency : json_latency)(&query, latency, extent.health[HEALTH_LOST_TIMINGS]);
    return true;
}
