#include "compare/sides.h"

#include "base/query_budget.h"

static void add_profile(void *context, const struct profile *profile)
{
    struct sides *sides = context;
    const struct slices *slices = &sides->comparison->sides[sides->comparison->reading];
    /* A rollup may hold nothing but the end of an earlier gauge. */
    if (profile_extent(profile).uploads == 0 || !profile_records(profile, slices->metric_id) ||
        !slices_hold(slices, profile))
        return;
    if (sides->reads_costs)
        comparison_add_profile(sides->comparison, profile);
    if (sides->latencies)
        latency_shifts_add(sides->latencies, profile);
    if (sides->values)
        value_shifts_add(sides->values, profile);
}

static bool read_side(struct sides *sides, enum side side, GError **error)
{
    const struct query *query = &sides->queries[side];
    const struct metric_info *calls =
        query->metric->aggregation == AGGREGATION_SUM ? service_calls_metric(query->selection.service) : NULL;
    sides->comparison->reading = side;
    bool needs_uploads = comparison_needs_uploads(sides->comparison);
    struct needs needs = {.step_ms = sides->comparison->sides[side].step_ms,
                          .narrower_than_ms = needs_uploads};
    struct scan_parts parts = {.metrics = {query->metric, calls == query->metric ? NULL : calls},
                               .rows = sides->reads_costs,
                               .latencies = sides->latencies,
                               .values = sides->values,
                               .recorded = needs_uploads ? query->metric : NULL};
    return query_scan(query, needs, parts, add_profile, sides, error);
}

static bool divide_by_calls(const struct sides *sides, const char *name, GError **error)
{
    uint32_t function;
    if (sides->queries[CURRENT].metric->aggregation != AGGREGATION_SUM)
        return FAIL(error, FAILURE_PARAMETER, "per: %s is a gauge, which calls do not add to",
                    sides->queries[CURRENT].metric->name);
    return (functions_find(sides->comparison->merge->functions, name, &function, error) ||
            FAIL_IN(error, "per: ")) &&
           comparison_set_per(sides->comparison, function, error);
}

static bool start_comparison(struct sides *sides, GError **error)
{
    const struct query *current = &sides->queries[CURRENT];
    struct merge *merge;
    sides->caveats = arena_array(current->arena, sizeof(const char *));
    return query_start_merge(current, NULL, &merge, error) &&
           query_find_uncounted(&sides->queries[BASE], merge->frames, error) &&
           basis_start_comparison(sides->queries, sides->asked, merge, sides->caveats, &sides->comparison,
                                  error);
}

bool sides_compare(struct sides *sides, bool with_shifts, GError **error)
{
    const struct query *base = &sides->queries[BASE], *current = &sides->queries[CURRENT];
    if (!start_comparison(sides, error))
        return false;

    sides->reads_costs = true;
    sides->comparison->same_labels = sides->same_labels;
    sides->comparison->is_partial = query_is_partial(base) || query_is_partial(current);
    if (with_shifts) {
        sides->latencies = latency_shifts_create(sides->comparison);
        sides->values = value_shifts_create(sides->comparison, NULL);
    }
    if (!read_side(sides, BASE, error) || !read_side(sides, CURRENT, error) ||
        (sides->asked.per && !divide_by_calls(sides, sides->asked.per, error)) ||
        !query_budget_check(sides->comparison->merge->paths->count * COMPARISON_PATH_BYTES, error))
        return false;
    comparison_finish(sides->comparison, current->metric->unit);
    return true;
}

/* A function that has come or gone was run by one side only. */
static bool set_focus(const struct sides *sides, const char *function, GError **error)
{
    struct merge *merge = sides->comparison->merge;
    if (!query_scan_stacks(&sides->queries[BASE], frames_add_stacks, merge->frames, error) ||
        !query_scan_stacks(&sides->queries[CURRENT], frames_add_stacks, merge->frames, error) ||
        !functions_find(merge->functions, function, &merge->focus, error))
        return false;
    merge->frames->focus = merge->focus;
    return true;
}

bool sides_read_values(struct sides *sides, const char *function, GError **error)
{
    if (!start_comparison(sides, error) || (function && !set_focus(sides, function, error)))
        return false;
    struct merge *merge = sides->comparison->merge;
    struct callees *callees = ARENA_NEW(merge->arena, struct callees, 1);
    *callees = callees_create(merge->arena, merge->frames);
    for (enum side side = BASE; function && side < SIDES; side++)
        if (!query_scan_stacks(&sides->queries[side], callees_add_stacks, callees, error))
            return false;
    sides->values = value_shifts_create(sides->comparison, callees);
    return read_side(sides, BASE, error) && read_side(sides, CURRENT, error);
}
