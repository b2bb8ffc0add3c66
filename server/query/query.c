#include "query/query.h"

#include <string.h>

#include "base/text.h"
#include "profile/units.h"

/* Lists the names in `count` structs that open with one. */
static const char *name_list(struct arena *arena, const void *items, size_t count, size_t item_size)
{
    GArray *names = arena_array(arena, sizeof(const char *));
    for (size_t i = 0; i < count; i++)
        g_array_append_vals(names, (const char *)items + i * item_size, 1);
    return text_list(arena, names);
}

static const char *service_list(struct arena *arena, const GArray *services)
{
    return name_list(arena, services->data, services->len, sizeof(struct service));
}

bool query_list_services(struct query *query, const char *name, GArray **services, GError **error)
{
    if (!snapshot_list_services(query->snapshot, query->arena, name, services, error))
        return false;
    if (!name || (*services)->len > 0)
        return true;
    return snapshot_list_services(query->snapshot, query->arena, NULL, services, error) &&
           FAIL(error, FAILURE_NOT_FOUND, "there is no service \"%s\"; there are: %s", name,
                service_list(query->arena, *services));
}

bool query_open(struct query *query, struct query_data data, struct arena *arena, GError **error)
{
    *query = (struct query){.arena = arena,
                            .uncounted = ARENA_NEW(arena, struct uncounted, 1),
                            .sources = arena_array(arena, sizeof(struct query_source))};
    if (!snapshot_open(data.store, &query->snapshot, error))
        return false;
    arena_own(arena, query->snapshot, (GDestroyNotify)snapshot_close);
    snapshot_hide_rollups(query->snapshot, data.without_rollups);
    query->resolver = resolver_create(arena, data.debug_files, query->snapshot);
    return true;
}

void query_add_source(struct query *query, const struct service *service, const struct metric_info *metric)
{
    if (query->sources->len == 0) {
        query->selection.service = service;
        query->metric = metric;
    }
    g_array_append_vals(query->sources, &(struct query_source){service, metric}, 1);
    query->decimals = MAX(query->decimals, metric->decimals + metric_added_decimals(metric));
}

bool query_select(struct query *query, const char *service_name, const char *metric_name, GError **error)
{
    GArray *services;
    if (!query_list_services(query, service_name, &services, error))
        return false;
    if (services->len == 0)
        return FAIL(error, FAILURE_NOT_FOUND, "there is no service yet: nothing has been uploaded");
    if (services->len > 1)
        return FAIL(error, FAILURE_PARAMETER, "name a service; there are: %s",
                    service_list(query->arena, services));
    const struct service *service = &g_array_index(services, struct service, 0);
    const struct metric_info *metric;
    if (!service_find_metric(service, metric_name, &metric, error))
        return false;
    query->sources = arena_array(query->arena, sizeof(struct query_source));
    query_add_source(query, service, metric);
    return true;
}

struct query query_fork(const struct query *query)
{
    struct query copy = *query;
    copy.uncounted = ARENA_NEW(query->arena, struct uncounted, 1);
    return copy;
}

const struct metric_info *service_default_metric(const struct service *service)
{
    /* For a service that has only reported idle intervals. No vector has the id 0. */
    static const struct metric_info no_cpu = {.name = "cpu", .unit = "ns"};
    const struct metric_info *cpu = service_metric(service, "cpu");
    return cpu ? cpu : service->metric_count > 0 ? &service->metrics[0] : &no_cpu;
}

const struct metric_info *service_sum_metric(const struct service *service, const char *name)
{
    const struct metric_info *metric = service_metric(service, name);
    return metric && metric->aggregation == AGGREGATION_SUM ? metric : NULL;
}

const struct metric_info *service_calls_metric(const struct service *service)
{
    return service_sum_metric(service, "calls");
}

bool service_find_metric(const struct service *service, const char *name, const struct metric_info **out,
                         GError **error)
{
    SCOPED_ARENA(arena);
    *out = service_default_metric(service);
    if (name && strcmp(name, (*out)->name) != 0)
        *out = service_metric(service, name);
    return *out || FAIL(error, FAILURE_NOT_FOUND, "%s has no metric \"%s\"; it has: %s", service->name, name,
                        name_list(&arena, service->metrics, service->metric_count, sizeof *service->metrics));
}

bool query_is_partial(const struct query *query)
{
    const struct uncounted *uncounted = query->uncounted;
    return (uncounted->has_any || (uncounted->counts && uncounted->counts->has_partial)) &&
           names_a_count(query->metric->name);
}

bool query_has_patched(const struct query *query)
{
    return query->uncounted->counts && query->uncounted->counts->has_patched;
}

bool query_is_estimated(const struct query *query)
{
    return names_an_estimate(query->metric->name);
}
