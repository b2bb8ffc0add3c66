#include "query/services.h"

#include "merge/label_search.h"

static void summary_add_profile(void *context, const struct profile *profile)
{
    struct service_summary *summary = context;
    struct extent extent = profile_extent(profile);
    extent_add(&summary->extent, &extent);
    if (extent.uploads > 0)
        dates_add(summary->dates, (struct span){extent.from_ms, extent.until_ms}, extent.uploads);
    if (extent.from_ms <= summary->latest_ms)
        arrivals_add(&summary->arrivals, profile);
    if (profile_records(profile, summary->metric_id))
        summary->process_ns += extent.process_ns;
}

static bool summarise(struct query *query, const struct service *service, struct service_summary *out,
                      GError **error)
{
    struct scan_parts parts = {.recorded = service_default_metric(service)};
    *out = (struct service_summary){service, .metric_id = parts.recorded->id,
                                    .dates = dates_create(query->arena),
                                    .latest_ms = time_now_ms() + MAX_FUTURE_MS};
    query->selection.service = service;
    if (!query_scan(query, (struct needs){0}, parts, summary_add_profile, out, error))
        return false;
    snapshot_clear_cache(query->snapshot);
    return true;
}

/* Damage to one service must not hide the others. It may be only to a rollup, so the uploads are tried too.
 */
static bool summarise_around_damage(struct query *query, const struct service *service,
                                    struct service_summary *out, GError **error)
{
    if (summarise(query, service, out, error) || !snapshot_clear_damage(query->snapshot, error))
        return !*error;
    snapshot_hide_rollups(query->snapshot, true);
    bool is_whole = summarise(query, service, out, error);
    snapshot_hide_rollups(query->snapshot, false);
    out->is_damaged = !is_whole;
    return is_whole || snapshot_clear_damage(query->snapshot, error);
}

bool query_services(struct query query, const GArray *services, GArray **out, GError **error)
{
    *out = arena_array(query.arena, sizeof(struct service_summary));
    for (size_t i = 0; i < services->len; i++) {
        struct service_summary summary;
        if (!summarise_around_damage(&query, &g_array_index(services, struct service, i), &summary, error))
            return false;
        if (summary.extent.uploads > 0 || summary.is_damaged)
            g_array_append_val(*out, summary);
    }
    return true;
}

bool query_labels(struct query query, const GArray *services, const char *metric, const char *key,
                  const GArray **out, GError **error)
{
    struct label_search search = {key, intern_table_create(query.arena)};
    size_t scanned = 0;
    for (size_t i = 0; i < services->len; i++) {
        query.selection.service = &g_array_index(services, struct service, i);
        /* If no service has the metric, the last one's complaint stands. */
        bool is_last_chance = scanned == 0 && i + 1 == services->len;
        if (!service_find_metric(query.selection.service, metric, &query.metric,
                                 is_last_chance ? error : NULL)) {
            if (is_last_chance)
                return false;
            continue;
        }
        if (!query_scan(&query, query_label_needs(&query, key), (struct scan_parts){0},
                        label_search_add_profile, &search, error))
            return false;
        snapshot_clear_cache(query.snapshot);
        scanned++;
    }
    *out = intern_sorted_texts(search.found, query.arena);
    return true;
}
