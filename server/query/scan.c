/* How a query reads its selection: through the rollups that serve, into a merge or a timeline. */
#include "base/query_budget.h"
#include "profile/units.h"
#include "query/counting.h"
#include "query/results.h"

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
static struct selection selection_of(const struct query *query, struct query_source source)
{
    struct selection selection = query->selection;
    selection.service = source.service;
    selection.lookback_ms = source.metric->longest_span_ms;
    return selection;
}

/* One pass over all the sources. */
struct pass {
    struct needs needs;
    bool rows, with_calls, with_counts;
    struct shares *shares;
    profile_visitor *visit;
    void *context;
    bool read_rollups; /* The pass sets it. */
};

static bool scan_source(const struct query *query, struct query_source source, struct pass *pass,
                        GError **error)
{
    SCOPED_ARENA(arena);
    struct selection selection = selection_of(query, source);
    struct metric_info metric = *source.metric;
    metric.decimals = query->decimals - metric_added_decimals(&metric);
    pass->needs.metric = source.metric;
    if (!plan_rollups(query->snapshot, &arena, pass->needs, &selection, error))
        return false;
    pass->read_rollups |= selection.rollup_count > 0;
    if (metric.aggregation != AGGREGATION_SUM) {
        pass->shares->gauge_spans = gauge_spans_create(query->arena, metric.name, metric.aggregation);
        if (!plan_gauge_spans(query->snapshot, &selection, &metric, pass->shares->gauge_spans, error))
            return false;
    }
    /* Calls during the range have no bearing on how things stood. */
    const struct metric_info *calls =
        pass->with_calls && !pass->shares->gauge_spans ? service_calls_metric(source.service) : NULL;
    struct scan_parts parts = {.metrics = {&metric, calls == source.metric ? NULL : calls},
                               .rows = pass->rows};
    if (pass->with_counts && !pass->shares->gauge_spans && service_add_count_parts(source.service, &parts))
        return snapshot_scan(query->snapshot, &selection, parts, counting_visit,
                             &(struct counting_visitor){query->uncounted->counts, pass->visit, pass->context},
                             error);
    return snapshot_scan(query->snapshot, &selection, parts, pass->visit, pass->context, error);
}

static bool scan_sources(const struct query *query, struct pass *pass, GError **error)
{
    for (size_t i = 0; i < query->sources->len; i++)
        if (!scan_source(query, g_array_index(query->sources, struct query_source, i), pass, error))
            return false;
    return resolver_check(query->resolver, error);
}

bool query_scan_stacks(const struct query *query, stacks_visitor *visit, void *context, GError **error)
{
    for (size_t i = 0; i < query->sources->len; i++) {
        SCOPED_ARENA(arena);
        struct query_source source = g_array_index(query->sources, struct query_source, i);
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

static bool start_frames(const struct query *query, const char *function, struct frames **out, GError **error)
{
    struct frames *frames = *out = frames_create(query->arena, query->resolver);
    frames->with_lines = query->with_lines;
    uint32_t focus = NO_FUNCTION;
    bool found = !function || find_focus(query, frames, function, &focus, error);
    frames->focus = focus;
    return found && query_start_counts(query, frames, error);
}

bool query_start_merge(const struct query *query, const char *function, struct merge **out, GError **error)
{
    struct frames *frames;
    if (!start_frames(query, function, &frames, error))
        return false;
    *out = merge_create(query->arena, frames, frames->focus, query->metric->name);
    (*out)->counts = query->uncounted->counts;
    return true;
}

bool query_fill_merge(const struct query *query, struct merge *merge, bool with_calls, GError **error)
{
    struct pass pass = {.needs.addresses = merge->function_lines != NULL,
                        .rows = true,
                        .with_calls = with_calls,
                        .with_counts = with_calls || names_a_count(query->metric->name),
                        .shares = &merge->shares,
                        .visit = merge_add_profile,
                        .context = merge};
    if (!scan_sources(query, &pass, error) || (pass.with_counts && !query_finish_counts(query, error)))
        return false;
    merge_finish(merge);
    return true;
}

static bool build_tree(const struct query *query, struct merge *merge, bool with_calls, size_t wanted_nodes,
                       struct tree *out, GError **error)
{
    if (!query_fill_merge(query, merge, with_calls, error))
        return false;
    *out = tree_build(merge, query->decimals, wanted_nodes);
    return query_budget_check(0, error);
}

bool query_tree(const struct query *query, bool with_calls, size_t wanted_nodes, struct tree *out,
                GError **error)
{
    struct merge *merge;
    return query_start_merge(query, NULL, &merge, error) &&
           build_tree(query, merge, with_calls, wanted_nodes, out, error);
}

bool query_function(struct query query, const char *name, struct function_result *out, GError **error)
{
    struct merge *merge;
    query.with_lines = true;
    if (!query_start_merge(&query, name, &merge, error) ||
        !build_tree(&query, merge, true, ALL_NODES, &out->tree, error))
        return false;
    out->lines = lines_create(query.arena, merge->frames, merge->focus);
    out->neighbours = top_neighbours(query.arena, &out->tree, merge->focus);
    struct pass pass = {.needs.addresses = true,
                        .rows = true,
                        .shares = &out->lines->shares,
                        .visit = lines_add_profile,
                        .context = out->lines};
    return scan_sources(&query, &pass, error);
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
bool query_timeline(const struct query *query, const char *function, const GArray *keys, int64_t step_ms,
                    int64_t origin_ms, struct timeline *out, GError **error)
{
    struct frames *frames;
    if (!start_frames(query, function, &frames, error) ||
        (names_a_count(query->metric->name) &&
         !query_scan_counting(query, (struct scan_parts){0}, NULL, NULL, error)))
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
