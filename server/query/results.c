/* The results that are plain scans. Those of trees and timelines are in scan.c. */
#include "query/results.h"

#include "query/counting.h"

static void extent_add_profile(void *context, const struct profile *profile)
{
    struct extent more = profile_extent(profile);
    extent_add(context, &more);
}

bool query_extent(const struct query *query, struct extent *out, GError **error)
{
    *out = (struct extent){0};
    return query_scan(query, (struct needs){0}, (struct scan_parts){0}, extent_add_profile, out, error);
}

static void total_add_profile(void *context, const struct profile *profile)
{
    for (size_t i = 0; i < profile->series_count; i++)
        *(amount *)context += profile->series[i].metric_count > 0 ? profile->series[i].metrics->total : 0;
}

bool query_total(const struct query *query, const struct metric_info *metric, amount *out, GError **error)
{
    *out = 0;
    return !metric || query_scan(query, (struct needs){0}, (struct scan_parts){.metrics = {metric}},
                                 total_add_profile, out, error);
}

bool query_latency(const struct query *query, const char *function, struct latency **out, GError **error)
{
    struct scan_parts parts = {
        .metrics = {service_calls_metric(query->selection.service)}, .rows = true, .latencies = true};
    *out = ARENA_NEW(query->arena, struct latency, 1);
    return query_start_merge(query, function, &(*out)->merge, error) &&
           query_scan_counting(query, parts, latency_add_profile, *out, error);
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
    if (!query_scan_counting(query, (struct scan_parts){.values = true}, values_add_profile, builder,
                             error) ||
        !values_check_wanted(builder, error))
        return false;
    *out = (struct values_result){values_finish(builder, options.max_sites, options.limit), merge};
    return true;
}

bool query_addresses(const struct query *query, struct frames *frames, const char *module,
                     const struct build **out, GError **error)
{
    struct addresses *addresses =
        addresses_create(query->arena, frames, query->metric->name, query->uncounted->counts);
    struct scan_parts parts = {.metrics = {query->metric, service_calls_metric(query->selection.service)},
                               .rows = true,
                               .values = true};
    return query_scan_counting(query, (struct scan_parts){0}, NULL, NULL, error) &&
           query_scan(query, (struct needs){.addresses = true}, parts, addresses_add_profile, addresses,
                      error) &&
           addresses_find_build(addresses, module, out, error);
}
