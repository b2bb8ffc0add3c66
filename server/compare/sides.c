#include "compare/sides.h"

#include "base/query_budget.h"
#include "profile/units.h"
#include "query/counting.h"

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
    if (!sides->comparison->estimates)
        return query_scan(query, needs, parts, add_profile, sides, error);
    service_add_count_parts(query->selection.service, &parts);
    return query_scan(query, needs, parts, add_profile, sides, error) && query_finish_counts(query, error);
}

static void start_estimates(struct sides *sides)
{
    struct comparison *comparison = sides->comparison;
    const struct query *base = &sides->queries[BASE], *current = &sides->queries[CURRENT];
    if (!comparison->is_gauge &&
        (service_may_patch(base->selection.service) || service_may_patch(current->selection.service)))
        comparison->estimates = estimates_create(
            comparison->arena, (struct counts *[]){base->uncounted->counts, current->uncounted->counts},
            comparison->slice_count);
}

static bool finish_estimates(const struct sides *sides, GError **error)
{
    struct comparison *comparison = sides->comparison;
    comparison->is_partial =
        query_is_partial(&sides->queries[BASE]) || query_is_partial(&sides->queries[CURRENT]);
    if (!comparison->estimates)
        return true;
    estimates_mark_one_sided(comparison->estimates);
    return !names_a_count(comparison->merge->metric) || !estimates_spoil_calls(comparison->estimates) ||
           FAIL(error, FAILURE_PARAMETER,
                "metric: the sides' %s differ by what was being counted, and when; compare cpu, "
                "which tells more calls from slower ones",
                comparison->merge->metric);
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
           query_start_counts(&sides->queries[BASE], merge->frames, error) &&
           basis_start_comparison(sides->queries, sides->asked, merge, sides->caveats, &sides->comparison,
                                  error);
}

bool sides_compare(struct sides *sides, bool with_shifts, GError **error)
{
    const struct query *current = &sides->queries[CURRENT];
    if (!start_comparison(sides, error))
        return false;

    sides->reads_costs = true;
    sides->comparison->same_labels = sides->same_labels;
    start_estimates(sides);
    if (with_shifts) {
        sides->latencies = latency_shifts_create(sides->comparison);
        sides->values = value_shifts_create(sides->comparison, NULL);
    }
    if (!read_side(sides, BASE, error) || !read_side(sides, CURRENT, error) ||
        !finish_estimates(sides, error) ||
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
