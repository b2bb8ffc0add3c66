/* ProfileTypes, LabelNames and LabelValues: what exists in a range. */
#include <string.h>

#include "api/pyroscope/querier.h"
#include "merge/label_search.h"

/* Each is a scan. */
#define MAX_SELECTORS 16

/* Gathers from the series that have one metric of one service. */
struct label_scan {
    struct label_search search;
    bool with_own_labels; /* Otherwise it is enough to know whether there are any. */
    bool found;
};

static void scan_profile(void *context, const struct profile *profile)
{
    struct label_scan *scan = context;
    for (size_t i = 0; i < profile->series_count; i++) {
        if (profile->series[i].metric_count == 0)
            continue;
        scan->found = true;
        if (scan->with_own_labels)
            label_search_add(&scan->search, profile->series[i].labels);
    }
}

/* Whether a scan could add anything. */
static bool is_news(const struct label_scan *scan, struct labels labels)
{
    if (scan->with_own_labels)
        return true;
    const char *value = labels_get(labels, scan->search.key);
    return !intern_find(scan->search.found, value, strlen(value), &(uint32_t){0});
}

static bool scan_source(struct call *call, struct selector selector, const struct service *service,
                        const struct metric_info *metric, struct label_scan *scan, GError **error)
{
    SCOPED_ARENA(arena);
    struct labels labels =
        source_labels(&arena, service->name, profile_type_of(&arena, metric->name, metric->unit));
    bool matches;
    if (!matchers_test(selector.source, labels, &matches, error))
        return false;
    if (!matches || !is_news(scan, labels))
        return true;

    struct query query = call->query;
    query.selection.service = service;
    query.selection.matchers = selector.series;
    if (query.selection.from_ms > 0) /* A gauge's upload may reach into the range. */
        query.selection.from_ms -= metric->longest_span_ms;
    scan->found = false;
    struct needs needs =
        scan->with_own_labels ? query_label_needs(&query, scan->search.key) : (struct needs){0};
    /* The keys that a rollup hides may be those of another metric. */
    needs.all_labels |= !scan->search.key;
    if (!query_scan(&query, needs, (struct scan_parts){.metrics = {metric}}, scan_profile, scan, error))
        return false;
    if (scan->found)
        label_search_add(&scan->search, labels);
    return true;
}

static bool scan_selector(struct call *call, const char *text, struct label_scan *scan, GError **error)
{
    struct selector selector;
    if (!selector_parse(call->query.arena, text, &selector, error))
        return false;
    for (size_t i = 0; i < call->services->len; i++) {
        const struct service *service = &g_array_index(call->services, struct service, i);
        for (size_t k = 0; k < service->metric_count; k++)
            if (!scan_source(call, selector, service, &service->metrics[k], scan, error))
                return false;
    }
    return true;
}

/* The values of `key`, or with NULL the keys, of the series that match any of the selectors; or, with none,
 * of all. A sorted array of const char *. */
static bool list_labels(struct call *call, const char *key, char *const *selectors, size_t count,
                        GArray **out, GError **error)
{
    if (count > MAX_SELECTORS)
        return FAIL(error, FAILURE_TOO_LARGE, "there are more selectors than the limit of %d", MAX_SELECTORS);
    struct label_scan scan = {{key, intern_table_create(call->query.arena)},
                              .with_own_labels = !key || !is_source_label(key)};
    for (size_t i = 0; i < MAX(count, 1); i++)
        if (!scan_selector(call, count > 0 ? selectors[i] : "", &scan, error))
            return false;
    *out = intern_sorted_texts(scan.search.found, call->query.arena);
    return true;
}

static bool send_labels(struct call *call, const char *key, char *const *selectors, size_t count,
                        GError **error)
{
    GArray *names;
    if (!list_labels(call, key, selectors, count, &names, error))
        return false;
    Pyro__NamesReply reply = PYRO__NAMES_REPLY__INIT;
    reply.n_names = names->len;
    reply.names = (char **)names->data;
    call_send(call, &reply.base);
    return true;
}

bool call_label_names(struct call *call, const void *message, GError **error)
{
    const Pyro__LabelNamesRequest *request = message;
    return call_set_range(call, request->start, request->end, error) &&
           send_labels(call, NULL, request->selectors, request->n_selectors, error);
}

bool call_label_values(struct call *call, const void *message, GError **error)
{
    const Pyro__LabelValuesRequest *request = message;
    return call_set_range(call, request->start, request->end, error) &&
           send_labels(call, request->name, request->selectors, request->n_selectors, error);
}

static Pyro__ProfileType *type_message(struct arena *arena, const char *id)
{
    Pyro__ProfileType *type = ARENA_NEW(arena, Pyro__ProfileType, 1);
    pyro__profile_type__init(type);
    type->id = (char *)id;
    char *rest = arena_text(arena, id);
    char **parts[] = {&type->name, &type->sample_type, &type->sample_unit, &type->period_type,
                      &type->period_unit};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        *parts[i] = strsep(&rest, ":");
    return type;
}

bool call_types(struct call *call, const void *message, GError **error)
{
    const Pyro__TypesRequest *request = message;
    GArray *ids;
    if (!call_set_range(call, request->start, request->end, error) ||
        !list_labels(call, TYPE_LABEL, NULL, 0, &ids, error))
        return false;
    Pyro__TypesReply reply = PYRO__TYPES_REPLY__INIT;
    reply.n_types = ids->len;
    reply.types = ARENA_NEW(call->query.arena, Pyro__ProfileType *, ids->len);
    for (size_t i = 0; i < ids->len; i++)
        reply.types[i] = type_message(call->query.arena, g_array_index(ids, const char *, i));
    call_send(call, &reply.base);
    return true;
}
