/* The results that are plain scans. Those of trees and timelines are in scan.c. */
#include "query/results.h"

#include "merge/catalog.h"
#include "merge/process_time.h"

bool query_extent(const struct query *query, struct extent *out, GError **error)
{
    *out = (struct extent){0};
    return query_scan(query, (struct needs){0}, (struct scan_parts){0}, extent_add_profile, out, error);
}

/* A gauge's uploads may reach in from before the range, and a rollup's extent does not show its gaps. */
bool query_process_time(struct query query, struct steps steps, GArray **out, GError **error)
{
    bool is_gauge = query.metric->aggregation == AGGREGATION_AVERAGE;
    query.selection.lookback_ms = query.metric->longest_span_ms;
    struct process_time time = process_time_create(query.arena, query.metric->id);
    GArray *points = arena_array(query.arena, sizeof(struct point));
    if (!query_scan(&query, (struct needs){.step_ms = steps.length_ms, .narrower_than_ms = is_gauge},
                    (struct scan_parts){.recorded = query.metric}, process_time_add_profile, &time, error) ||
        !process_time_finish(&time, steps, points, error))
        return false;
    *out = arena_array(query.arena, sizeof(struct process_point));
    for (size_t i = 0; i < points->len; i++) {
        struct point point = g_array_index(points, struct point, i);
        int64_t covered_ms = MAX(coverage_ms(&time.coverage, step_at(steps, point.time_ms)), 1);
        struct process_point next = {point.time_ms, point.value,
                                     (double)point.value / NS_PER_MS / (double)covered_ms};
        g_array_append_val(*out, next);
    }
    return true;
}

bool query_latency(const struct query *query, const char *function, struct latency **out, GError **error)
{
    struct scan_parts parts = {
        .metrics = {service_calls_metric(query->selection.service)}, .rows = true, .latencies = true};
    *out = ARENA_NEW(query->arena, struct latency, 1);
    return query_start_merge(query, function, &(*out)->merge, error) &&
           query_scan(query, (struct needs){0}, parts, latency_add_profile, *out, error);
}

bool query_values(const struct query *query, struct values_options options, struct values_result *out,
                  GError **error)
{
    struct merge *merge;
    if (!query_start_merge(query, options.function, &merge, error))
        return false;
    struct callees callees = callees_create(query->arena, merge->frames);
    if (merge->focus != NO_FUNCTION && !query_scan_stacks(query, callees_add_stacks, &callees, error))
        return false;
    struct values_builder *builder = values_builder_create(merge, &callees, options.site);
    if (!query_scan(query, (struct needs){0}, (struct scan_parts){.values = true}, values_add_profile,
                    builder, error) ||
        !values_check_wanted(builder, error))
        return false;
    *out = (struct values_result){values_finish(builder, options.max_sites, options.limit), merge};
    return true;
}

bool query_addresses(const struct query *query, struct frames *frames, const char *module,
                     const struct build **out, GError **error)
{
    struct addresses *addresses = addresses_create(query->arena, frames, query->metric->name);
    struct scan_parts parts = {.metrics = {query->metric, service_calls_metric(query->selection.service)},
                               .rows = true,
                               .values = true};
    return query_scan(query, (struct needs){.addresses = true}, parts, addresses_add_profile, addresses,
                      error) &&
           addresses_find_build(addresses, module, out, error);
}
