#include "api/v1/query.h"

#include <string.h>

#include "api/v1/estimates.h"
#include "api/v1/table.h"
#include "base/json.h"
#include "base/query_budget.h"
#include "base/text.h"
#include "base/times.h"
#include "merge/interval.h"

struct source {
    const struct service *service;
    const struct metric_info *metric;
};

/* An array of the names in `count` structs that open with one. */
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

static bool list_services(struct query *query, const char *name, GArray **services, GError **error)
{
    if (!snapshot_list_services(query->snapshot, query->arena, name, services, error))
        return false;
    if (!name || (*services)->len > 0)
        return true;
    return snapshot_list_services(query->snapshot, query->arena, NULL, services, error) &&
           FAIL(error, FAILURE_NOT_FOUND, "there is no service \"%s\"; there are: %s", name,
                service_list(query->arena, *services));
}

bool query_find_service(struct query *query, const char *name, const struct service **out, GError **error)
{
    GArray *services;
    if (!list_services(query, name, &services, error))
        return false;
    *out = &g_array_index(services, struct service, 0);
    return true;
}

bool query_open_snapshot(struct query *query, struct request *request, struct arena *arena, GError **error)
{
    *query = (struct query){.request = request,
                            .arena = arena,
                            .uncounted = ARENA_NEW(arena, struct uncounted, 1),
                            .sources = arena_array(arena, sizeof(struct source))};
    if (!snapshot_open(request->store, &query->snapshot, error))
        return false;
    arena_own(arena, query->snapshot, (GDestroyNotify)snapshot_close);
    snapshot_hide_rollups(query->snapshot, request->without_rollups);
    query->resolver = resolver_create(arena, request->debug_files, query->snapshot);
    return true;
}

static unsigned added_decimals(const struct metric_info *metric)
{
    return metric->aggregation == AGGREGATION_AVERAGE ? AVERAGE_DECIMALS : 0;
}

void query_add_source(struct query *query, const struct service *service, const struct metric_info *metric)
{
    if (query->sources->len == 0) {
        query->selection.service = service;
        query->metric = metric;
    }
    g_array_append_vals(query->sources, &(struct source){service, metric}, 1);
    query->decimals = MAX(query->decimals, metric->decimals + added_decimals(metric));
}

bool query_open_services(struct query *query, struct request *request, struct arena *arena, GArray **services,
                         GError **error)
{
    if (!query_open_snapshot(query, request, arena, error))
        return false;
    const char *match = request_text(request, "match");
    struct matchers *matchers;
    if (!matchers_parse(arena, match ? match : "", &matchers, error))
        return FAIL_IN(error, "match: ");
    query->selection.matchers = matchers;
    return request_range(request, &query->selection.from_ms, &query->selection.until_ms, error) &&
           list_services(query, request_text(request, "service"), services, error);
}

bool query_open(struct query *query, struct request *request, struct arena *arena, GError **error)
{
    GArray *services;
    if (!query_open_services(query, request, arena, &services, error))
        return false;
    if (services->len == 0)
        return FAIL(error, FAILURE_NOT_FOUND, "there is no service yet: nothing has been uploaded");
    if (services->len > 1)
        return FAIL(error, FAILURE_PARAMETER, "name a service; there are: %s", service_list(arena, services));
    const struct service *service = &g_array_index(services, struct service, 0);
    const struct metric_info *metric;
    if (!service_find_metric(service, request_text(request, "metric"), &metric, error))
        return false;
    query_add_source(query, service, metric);
    return true;
}

static const struct metric_info *lookup_metric(const struct service *service, const char *name)
{
    for (size_t i = 0; i < service->metric_count; i++)
        if (strcmp(service->metrics[i].name, name) == 0)
            return &service->metrics[i];
    return NULL;
}

const struct metric_info *service_default_metric(const struct service *service)
{
    /* For a service that has only reported idle intervals. No vector has the id 0. */
    static const struct metric_info no_cpu = {.name = "cpu", .unit = "ns"};
    const struct metric_info *cpu = lookup_metric(service, "cpu");
    return cpu ? cpu : service->metric_count > 0 ? &service->metrics[0] : &no_cpu;
}

const struct metric_info *service_calls_metric(const struct service *service)
{
    const struct metric_info *calls = lookup_metric(service, "calls");
    return calls && calls->aggregation == AGGREGATION_SUM ? calls : NULL;
}

bool service_find_metric(const struct service *service, const char *name, const struct metric_info **out,
                         GError **error)
{
    SCOPED_ARENA(arena);
    *out = service_default_metric(service);
    if (name && strcmp(name, (*out)->name) != 0)
        *out = lookup_metric(service, name);
    return *out || FAIL(error, FAILURE_NOT_FOUND, "%s has no metric \"%s\"; it has: %s", service->name, name,
                        name_list(&arena, service->metrics, service->metric_count, sizeof *service->metrics));
}

bool query_scan(const struct query *query, struct needs needs, struct scan_parts parts,
                profile_visitor *visit, void *context, GError **error)
{
    SCOPED_ARENA(arena);
    struct selection selection = query->selection;
    needs.metric = parts.metrics[0];
    return plan_rollups(query->snapshot, &arena, needs, &selection, error) &&
           snapshot_scan(query->snapshot, &selection, parts, visit, context, error) &&
           resolver_check(query->resolver, error);
}

struct needs query_label_needs(const struct query *query, const char *key)
{
    if (!key)
        return (struct needs){.all_labels = !matchers_are_empty(query->selection.matchers)};
    return (struct needs){.keys = g_array_append_val(arena_array(query->arena, sizeof key), key)};
}

/* A gauge's upload may start before the range and reach into it. */
static struct selection selection_of(const struct query *query, struct source source)
{
    struct selection selection = query->selection;
    selection.service = source.service;
    selection.reach_ms = source.metric->longest_span_ms;
    return selection;
}

/* One pass over all the sources. */
struct pass {
    struct needs needs;
    bool rows, with_calls;
    struct shares *shares;
    profile_visitor *visit;
    void *context;
    bool read_rollups; /* The pass sets it. */
};

static bool scan_source(const struct query *query, struct source source, struct pass *pass, GError **error)
{
    SCOPED_ARENA(arena);
    struct selection selection = selection_of(query, source);
    struct metric_info metric = *source.metric;
    metric.decimals = query->decimals - added_decimals(&metric);
    pass->needs.metric = source.metric;
    if (!plan_rollups(query->snapshot, &arena, pass->needs, &selection, error))
        return false;
    pass->read_rollups |= selection.rollup_count > 0;
    if (metric.aggregation != AGGREGATION_SUM) {
        pass->shares->gauge_spans = gauge_spans_create(query->arena, metric.name, metric.aggregation);
        if (!plan_survey(query->snapshot, &selection, &metric, pass->shares->gauge_spans, error))
            return false;
    }
    /* Calls during the range have no bearing on how things stood. */
    const struct metric_info *calls =
        pass->with_calls && !pass->shares->gauge_spans ? service_calls_metric(source.service) : NULL;
    struct scan_parts parts = {.metrics = {&metric, calls == source.metric ? NULL : calls},
                               .rows = pass->rows};
    return snapshot_scan(query->snapshot, &selection, parts, pass->visit, pass->context, error);
}

static bool scan_sources(const struct query *query, struct pass *pass, GError **error)
{
    for (size_t i = 0; i < query->sources->len; i++)
        if (!scan_source(query, g_array_index(query->sources, struct source, i), pass, error))
            return false;
    return resolver_check(query->resolver, error);
}

bool query_scan_stacks(const struct query *query, stacks_visitor *visit, void *context, GError **error)
{
    for (size_t i = 0; i < query->sources->len; i++) {
        SCOPED_ARENA(arena);
        struct source source = g_array_index(query->sources, struct source, i);
        struct selection selection = selection_of(query, source);
        selection.matchers = NULL;
        if (!plan_rollups(query->snapshot, &arena, (struct needs){.metric = source.metric}, &selection,
                          error) ||
            !snapshot_scan_stacks(query->snapshot, &selection, visit, context, error))
            return false;
    }
    return resolver_check(query->resolver, error);
}

/* The name is looked up among all that the service ran in the range. So a function that has nothing in this
 * metric, or under these labels, gets an empty answer, and only a mistyped one gets an error. */
static bool find_focus(const struct query *query, struct frames *frames, const char *function, uint32_t *out,
                       GError **error)
{
    return query_scan_stacks(query, frames_add_stacks, frames, error) &&
           functions_find(frames->functions, function, out, error);
}

bool query_find_uncounted(const struct query *query, struct frames *frames, GError **error)
{
    *query->uncounted = (struct uncounted){.frames = frames};
    struct query whole = *query;
    if (query->selection.matchers)
        whole.selection.matchers = matchers_for_process(query->arena, query->selection.matchers);
    for (size_t i = 0; i < query->sources->len; i++) {
        whole.selection.service = g_array_index(query->sources, struct source, i).service;
        const struct metric_info *metric = lookup_metric(whole.selection.service, UNCOUNTED_METRIC);
        if (metric && metric->aggregation == AGGREGATION_SUM &&
            !query_scan(&whole, (struct needs){0}, (struct scan_parts){.metrics = {metric}, .rows = true},
                        uncounted_add_profile, query->uncounted, error))
            return false;
    }
    return true;
}

static bool start_frames(const struct query *query, const char *function, struct frames **out, GError **error)
{
    struct frames *frames = *out = frames_create(query->arena, query->resolver);
    frames->with_lines = query->with_lines;
    uint32_t focus = NO_FUNCTION;
    bool found = !function || find_focus(query, frames, function, &focus, error);
    frames->focus = focus;
    return found && query_find_uncounted(query, frames, error);
}

bool query_start_merge(const struct query *query, const char *function, struct merge **out, GError **error)
{
    struct frames *frames;
    if (!start_frames(query, function, &frames, error))
        return false;
    *out = merge_create(query->arena, frames, frames->focus, query->metric->name);
    return true;
}

bool query_fill_merge(const struct query *query, struct merge *merge, bool with_calls, GError **error)
{
    struct pass pass = {.needs.addresses = merge->spots != NULL,
                        .rows = true,
                        .with_calls = with_calls,
                        .shares = &merge->shares,
                        .visit = merge_add_profile,
                        .context = merge};
    if (!scan_sources(query, &pass, error))
        return false;
    merge_finish(merge);
    return true;
}

bool query_build_tree(const struct query *query, struct merge *merge, bool with_calls, size_t wanted_nodes,
                      struct tree *out, GError **error)
{
    if (!query_fill_merge(query, merge, with_calls, error))
        return false;
    *out = tree_build(merge, query->decimals, wanted_nodes);
    return query_budget_check(0, error);
}

bool query_fill_lines(const struct query *query, struct lines *lines, GError **error)
{
    struct pass pass = {.needs.addresses = true,
                        .rows = true,
                        .shares = &lines->shares,
                        .visit = lines_add_profile,
                        .context = lines};
    return scan_sources(query, &pass, error);
}

static bool fill_timeline(const struct query *query, struct focus *focus, struct pass *pass, GError **error)
{
    struct timeline_builder *builder = timeline_builder_create(query->arena, focus, pass->needs.keys);
    pass->context = builder;
    pass->rows = focus != NULL;
    pass->shares = timeline_shares(builder);
    return scan_sources(query, pass, error);
}

static bool fill_margins(const struct query *query, struct steps steps, struct pass *pass, GError **error)
{
    struct span margins[2];
    timeline_find_margins(pass->context, (struct span){query->selection.from_ms, query->selection.until_ms},
                          steps, margins);
    pass->visit = timeline_add_margin;
    for (size_t i = 0; i < G_N_ELEMENTS(margins); i++) {
        struct query margin = *query;
        margin.selection.from_ms = margins[i].from_ms;
        margin.selection.until_ms = margins[i].until_ms;
        if (margins[i].from_ms < margins[i].until_ms && !scan_sources(&margin, pass, error))
            return false;
    }
    return true;
}

/* Which rollups fit depends on the step, and the default step on the data. So finding that takes a pass of
 * its own, over totals alone; which, if it needed nothing more, is the answer. */
bool query_build_timeline(const struct query *query, const char *function, const GArray *keys,
                          int64_t step_ms, int64_t origin_ms, struct timeline *out, GError **error)
{
    struct frames *frames;
    if (!start_frames(query, function, &frames, error))
        return false;
    struct focus focus = focus_create(query->arena, frames, frames->focus);
    struct span range = {query->selection.from_ms, query->selection.until_ms};
    struct pass pass = {.needs = {.keys = keys, .origin_ms = origin_ms}, .visit = timeline_add_profile};
    bool is_filled = false;
    if (!step_ms) {
        if (!fill_timeline(query, NULL, &pass, error))
            return false;
        step_ms = timeline_default_step(pass.context, range);
        is_filled = !function && !pass.read_rollups;
    }
    pass.needs.step_ms = step_ms;
    struct steps steps = {step_ms, origin_ms};
    return (is_filled || fill_timeline(query, function ? &focus : NULL, &pass, error)) &&
           fill_margins(query, steps, &pass, error) &&
           timeline_finish(pass.context, range, steps, out, error);
}

bool query_is_partial(const struct query *query)
{
    return query->uncounted->has_any &&
           (strcmp(query->metric->name, "calls") == 0 || strcmp(query->metric->name, "unwinds") == 0);
}

const char *query_describe_total(const struct query *query, amount total, double variance)
{
    static const char *const meanings[] = {[AGGREGATION_SUM] = "in all",
                                           [AGGREGATION_AVERAGE] = "on average",
                                           [AGGREGATION_LATEST] = "since process start"};
    return arena_printf(query->arena, "%s %s %s%s", query_cell(query, total), query->metric->name,
                        meanings[query->metric->aggregation],
                        query_is_partial(query) ? " (partial: the agent stopped counting some functions)"
                                                : describe_estimate(query, total, variance));
}

void query_write_header(struct query *query, amount total, double variance)
{
    GString *out = query->request->reply;
    query->usual_weight = interval_mean_weight(total, query->decimals, variance);
    if (query->request->as_text) {
        g_string_append_printf(out, "%s: %s\n\n", query->selection.service->name,
                               query_describe_total(query, total, variance));
        return;
    }
    json_open_object(out, NULL);
    json_string(out, "service", query->selection.service->name);
    json_string(out, "metric", query->metric->name);
    json_string(out, "unit", query->metric->unit);
    json_string(out, "aggregation", aggregation_names[query->metric->aggregation]);
    json_decimal(out, "total", total, query->decimals);
    json_bool(out, "estimated", query_is_estimated(query));
    json_interval(query, "total_interval", total, variance);
    json_bool(out, "partial", query_is_partial(query));
    json_bool(out, "has_uncounted", query->uncounted->has_any);
}

const char *query_cell(const struct query *query, amount value)
{
    if (strcmp(query->metric->unit, "ns") == 0)
        return cell_duration(query->arena, value / amount_power_of_ten(query->decimals));
    if (strcmp(query->metric->unit, "bytes") == 0)
        return cell_size(query->arena, value / amount_power_of_ten(query->decimals));
    return cell_decimal(query->arena, value, query->decimals);
}

void json_calls(GString *out, struct calls calls)
{
    json_integer_or_null(out, "calls", calls.count, calls.known);
    json_bool(out, "partial", calls.partial);
}

const char *cell_calls(struct arena *arena, struct calls calls)
{
    return calls.partial ? arena_printf(arena, "%s+", cell_integer(arena, calls.count))
                         : cell_integer_or_dash(arena, calls.count, calls.known);
}

void json_counted_total(GString *out, const char *key, const struct tree *tree, struct calls calls,
                        amount total)
{
    if (calls.known && !calls.partial)
        json_decimal(out, key, total, tree->decimals);
    else
        json_string(out, key, NULL);
}

const char *cell_function(struct arena *arena, struct functions *functions, uint32_t function, bool inlined)
{
    const char *name = function_display_name(functions, function);
    return inlined ? arena_printf(arena, "%s (inlined)", name) : name;
}

void json_short_names(GString *out, struct functions *functions, uint32_t function)
{
    json_string(out, "short_name", function_short_name(functions, function));
    const char *display_name = function_distinct_name(functions, function);
    if (display_name)
        json_string(out, "display_name", display_name);
}

void json_function_names(GString *out, struct functions *functions, uint32_t function)
{
    json_string(out, "name", function_name(functions, function));
    json_short_names(out, functions, function);
}
