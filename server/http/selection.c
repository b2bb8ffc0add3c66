#include "http/selection.h"

#include <string.h>

#include "base/allowance.h"
#include "base/json.h"
#include "base/text.h"
#include "base/times.h"
#include "http/estimates.h"
#include "http/table.h"
#include "query/interval.h"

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

static bool list_services(struct view *view, const char *name, GArray **services, GError **error)
{
    if (!snapshot_list_services(view->snapshot, view->arena, name, services, error))
        return false;
    if (!name || (*services)->len > 0)
        return true;
    return snapshot_list_services(view->snapshot, view->arena, NULL, services, error) &&
           FAIL(error, FAILURE_NOT_FOUND, "there is no service \"%s\"; there are: %s", name,
                service_list(view->arena, *services));
}

bool view_find_service(struct view *view, const char *name, const struct service **out, GError **error)
{
    GArray *services;
    if (!list_services(view, name, &services, error))
        return false;
    *out = &g_array_index(services, struct service, 0);
    return true;
}

bool view_open_snapshot(struct view *view, struct request *request, struct arena *arena, GError **error)
{
    *view = (struct view){.request = request,
                          .arena = arena,
                          .uncounted = ARENA_NEW(arena, struct uncounted, 1),
                          .sources = arena_array(arena, sizeof(struct source))};
    if (!snapshot_open(request->store, &view->snapshot, error))
        return false;
    arena_own(arena, view->snapshot, (GDestroyNotify)snapshot_close);
    snapshot_hide_rollups(view->snapshot, request->without_rollups);
    view->resolver = resolver_create(arena, request->library, view->snapshot);
    return true;
}

static unsigned added_decimals(const struct metric_info *metric)
{
    return metric->aggregation == AGGREGATION_AVERAGE ? AVERAGE_DECIMALS : 0;
}

void view_add_source(struct view *view, const struct service *service, const struct metric_info *metric)
{
    if (view->sources->len == 0) {
        view->selection.service = service;
        view->metric = metric;
    }
    g_array_append_vals(view->sources, &(struct source){service, metric}, 1);
    view->decimals = MAX(view->decimals, metric->decimals + added_decimals(metric));
}

bool view_open_services(struct view *view, struct request *request, struct arena *arena, GArray **services,
                        GError **error)
{
    if (!view_open_snapshot(view, request, arena, error))
        return false;
    const char *match = request_text(request, "match");
    struct matchers *matchers;
    if (!matchers_parse(arena, match ? match : "", &matchers, error))
        return FAIL_IN(error, "match: ");
    view->selection.matchers = matchers;
    return request_range(request, &view->selection.from_ms, &view->selection.until_ms, error) &&
           list_services(view, request_text(request, "service"), services, error);
}

bool view_open(struct view *view, struct request *request, struct arena *arena, GError **error)
{
    GArray *services;
    if (!view_open_services(view, request, arena, &services, error))
        return false;
    if (services->len == 0)
        return FAIL(error, FAILURE_NOT_FOUND, "there is no service yet: nothing has been uploaded");
    if (services->len > 1)
        return FAIL(error, FAILURE_PARAMETER, "name a service; there are: %s", service_list(arena, services));
    const struct service *service = &g_array_index(services, struct service, 0);
    const struct metric_info *metric;
    if (!service_find_metric(service, request_text(request, "metric"), &metric, error))
        return false;
    view_add_source(view, service, metric);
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

bool view_scan(const struct view *view, struct needs needs, struct scan_parts parts, profile_visitor *visit,
               void *context, GError **error)
{
    SCOPED_ARENA(arena);
    struct selection selection = view->selection;
    needs.metric = parts.metrics[0];
    return plan_rollups(view->snapshot, &arena, needs, &selection, error) &&
           snapshot_scan(view->snapshot, &selection, parts, visit, context, error) &&
           resolver_check(view->resolver, error);
}

struct needs view_label_needs(const struct view *view, const char *key)
{
    if (!key)
        return (struct needs){.all_labels = !matchers_are_empty(view->selection.matchers)};
    return (struct needs){.keys = g_array_append_val(arena_array(view->arena, sizeof key), key)};
}

/* A gauge's upload may start before the range and reach into it. */
static struct selection selection_of(const struct view *view, struct source source)
{
    struct selection selection = view->selection;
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

static bool scan_source(const struct view *view, struct source source, struct pass *pass, GError **error)
{
    SCOPED_ARENA(arena);
    struct selection selection = selection_of(view, source);
    struct metric_info metric = *source.metric;
    metric.decimals = view->decimals - added_decimals(&metric);
    pass->needs.metric = source.metric;
    if (!plan_rollups(view->snapshot, &arena, pass->needs, &selection, error))
        return false;
    pass->read_rollups |= selection.rollup_count > 0;
    if (metric.aggregation != AGGREGATION_SUM) {
        pass->shares->snapshots = snapshots_create(view->arena, metric.name, metric.aggregation);
        if (!plan_survey(view->snapshot, &selection, &metric, pass->shares->snapshots, error))
            return false;
    }
    /* Calls during the range have no bearing on how things stood. */
    const struct metric_info *calls =
        pass->with_calls && !pass->shares->snapshots ? service_calls_metric(source.service) : NULL;
    struct scan_parts parts = {.metrics = {&metric, calls == source.metric ? NULL : calls},
                               .rows = pass->rows};
    return snapshot_scan(view->snapshot, &selection, parts, pass->visit, pass->context, error);
}

static bool scan_sources(const struct view *view, struct pass *pass, GError **error)
{
    for (size_t i = 0; i < view->sources->len; i++)
        if (!scan_source(view, g_array_index(view->sources, struct source, i), pass, error))
            return false;
    return resolver_check(view->resolver, error);
}

bool view_scan_stacks(const struct view *view, stacks_visitor *visit, void *context, GError **error)
{
    for (size_t i = 0; i < view->sources->len; i++) {
        SCOPED_ARENA(arena);
        struct source source = g_array_index(view->sources, struct source, i);
        struct selection selection = selection_of(view, source);
        selection.matchers = NULL;
        if (!plan_rollups(view->snapshot, &arena, (struct needs){.metric = source.metric}, &selection,
                          error) ||
            !snapshot_scan_stacks(view->snapshot, &selection, visit, context, error))
            return false;
    }
    return resolver_check(view->resolver, error);
}

/* The name is looked up among all that the service ran in the range. So a function that has nothing in this
 * metric, or under these labels, gets an empty answer, and only a mistyped one gets an error. */
static bool find_focus(const struct view *view, struct frames *frames, const char *function, uint32_t *out,
                       GError **error)
{
    return view_scan_stacks(view, frames_add_stacks, frames, error) &&
           functions_find(frames->functions, function, out, error);
}

bool view_find_uncounted(const struct view *view, struct frames *frames, GError **error)
{
    *view->uncounted = (struct uncounted){.frames = frames};
    struct view whole = *view;
    if (view->selection.matchers)
        whole.selection.matchers = matchers_for_process(view->arena, view->selection.matchers);
    for (size_t i = 0; i < view->sources->len; i++) {
        whole.selection.service = g_array_index(view->sources, struct source, i).service;
        const struct metric_info *metric = lookup_metric(whole.selection.service, UNCOUNTED_METRIC);
        if (metric && metric->aggregation == AGGREGATION_SUM &&
            !view_scan(&whole, (struct needs){0}, (struct scan_parts){.metrics = {metric}, .rows = true},
                       uncounted_add_profile, view->uncounted, error))
            return false;
    }
    return true;
}

static bool start_frames(const struct view *view, const char *function, struct frames **out, GError **error)
{
    struct frames *frames = *out = frames_create(view->arena, view->resolver);
    frames->with_lines = view->with_lines;
    uint32_t focus = NO_FUNCTION;
    bool found = !function || find_focus(view, frames, function, &focus, error);
    frames->focus = focus;
    return found && view_find_uncounted(view, frames, error);
}

bool view_start_merge(const struct view *view, const char *function, struct merge **out, GError **error)
{
    struct frames *frames;
    if (!start_frames(view, function, &frames, error))
        return false;
    *out = merge_create(view->arena, frames, frames->focus, view->metric->name);
    return true;
}

bool view_fill_merge(const struct view *view, struct merge *merge, bool with_calls, GError **error)
{
    struct pass pass = {.needs.addresses = merge->spots != NULL,
                        .rows = true,
                        .with_calls = with_calls,
                        .shares = &merge->shares,
                        .visit = merge_add_profile,
                        .context = merge};
    if (!scan_sources(view, &pass, error))
        return false;
    merge_finish(merge);
    return true;
}

bool view_build_tree(const struct view *view, struct merge *merge, bool with_calls, size_t wanted_nodes,
                     struct tree *out, GError **error)
{
    if (!view_fill_merge(view, merge, with_calls, error))
        return false;
    *out = tree_build(merge, view->decimals, wanted_nodes);
    return allowance_check(0, error);
}

bool view_fill_lines(const struct view *view, struct lines *lines, GError **error)
{
    struct pass pass = {.needs.addresses = true,
                        .rows = true,
                        .shares = &lines->shares,
                        .visit = lines_add_profile,
                        .context = lines};
    return scan_sources(view, &pass, error);
}

static bool fill_timeline(const struct view *view, struct focus *focus, struct pass *pass, GError **error)
{
    struct timeline_builder *builder = timeline_builder_create(view->arena, focus, pass->needs.keys);
    pass->context = builder;
    pass->rows = focus != NULL;
    pass->shares = timeline_shares(builder);
    return scan_sources(view, pass, error);
}

static bool fill_margins(const struct view *view, struct steps steps, struct pass *pass, GError **error)
{
    struct span margins[2];
    timeline_find_margins(pass->context, (struct span){view->selection.from_ms, view->selection.until_ms},
                          steps, margins);
    pass->visit = timeline_add_margin;
    for (size_t i = 0; i < G_N_ELEMENTS(margins); i++) {
        struct view margin = *view;
        margin.selection.from_ms = margins[i].from_ms;
        margin.selection.until_ms = margins[i].until_ms;
        if (margins[i].from_ms < margins[i].until_ms && !scan_sources(&margin, pass, error))
            return false;
    }
    return true;
}

/* Which rollups fit depends on the step, and the default step on the data. So finding that takes a pass of
 * its own, over totals alone; which, if it needed nothing more, is the answer. */
bool view_build_timeline(const struct view *view, const char *function, const GArray *keys, int64_t step_ms,
                         int64_t origin_ms, struct timeline *out, GError **error)
{
    struct frames *frames;
    if (!start_frames(view, function, &frames, error))
        return false;
    struct focus focus = focus_create(view->arena, frames, frames->focus);
    struct span range = {view->selection.from_ms, view->selection.until_ms};
    struct pass pass = {.needs = {.keys = keys, .origin_ms = origin_ms}, .visit = timeline_add_profile};
    bool is_filled = false;
    if (!step_ms) {
        if (!fill_timeline(view, NULL, &pass, error))
            return false;
        step_ms = timeline_default_step(pass.context, range);
        is_filled = !function && !pass.read_rollups;
    }
    pass.needs.step_ms = step_ms;
    struct steps steps = {step_ms, origin_ms};
    return (is_filled || fill_timeline(view, function ? &focus : NULL, &pass, error)) &&
           fill_margins(view, steps, &pass, error) && timeline_finish(pass.context, range, steps, out, error);
}

bool view_is_partial(const struct view *view)
{
    return view->uncounted->has_any &&
           (strcmp(view->metric->name, "calls") == 0 || strcmp(view->metric->name, "unwinds") == 0);
}

const char *view_describe_total(const struct view *view, amount total, double variance)
{
    static const char *const meanings[] = {[AGGREGATION_SUM] = "in all",
                                           [AGGREGATION_AVERAGE] = "on average",
                                           [AGGREGATION_LATEST] = "since process start"};
    return arena_printf(view->arena, "%s %s %s%s", view_cell(view, total), view->metric->name,
                        meanings[view->metric->aggregation],
                        view_is_partial(view) ? " (partial: the agent stopped counting some functions)"
                                              : describe_estimate(view, total, variance));
}

void view_write_header(struct view *view, amount total, double variance)
{
    GString *out = view->request->reply;
    view->usual_weight = interval_mean_weight(total, view->decimals, variance);
    if (view->request->as_text) {
        g_string_append_printf(out, "%s: %s\n\n", view->selection.service->name,
                               view_describe_total(view, total, variance));
        return;
    }
    json_open_object(out, NULL);
    json_string(out, "service", view->selection.service->name);
    json_string(out, "metric", view->metric->name);
    json_string(out, "unit", view->metric->unit);
    json_string(out, "aggregation", aggregation_names[view->metric->aggregation]);
    json_decimal(out, "total", total, view->decimals);
    json_bool(out, "estimated", view_is_estimated(view));
    json_interval(view, "total_interval", total, variance);
    json_bool(out, "partial", view_is_partial(view));
    json_bool(out, "has_uncounted", view->uncounted->has_any);
}

const char *view_cell(const struct view *view, amount value)
{
    if (strcmp(view->metric->unit, "ns") == 0)
        return cell_duration(view->arena, value / amount_power_of_ten(view->decimals));
    if (strcmp(view->metric->unit, "bytes") == 0)
        return cell_size(view->arena, value / amount_power_of_ten(view->decimals));
    return cell_decimal(view->arena, value, view->decimals);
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
