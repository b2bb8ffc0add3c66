#include "api/v1/sides.h"

#include <string.h>

#include "api/v1/basis.h"
#include "api/v1/estimates.h"
#include "api/v1/table.h"
#include "base/json.h"
#include "base/query_budget.h"

static const char *const basis_names[] = {[BASIS_PROCESS_SECOND] = "process_second",
                                          [BASIS_RUN] = "run",
                                          [BASIS_PROCESS] = "process",
                                          [BASIS_UPLOAD] = "upload",
                                          [BASIS_CALL] = "call"};

static bool open_base_service(struct query *base, const char *name, GError **error)
{
    const struct metric_info *wanted = base->metric, *metric;
    const struct service *service;
    if (!query_find_service(base, name, &service, error) ||
        !service_find_metric(service, wanted->name, &metric, error))
        return FAIL_IN(error, "base_service: ");
    if (strcmp(metric->unit, wanted->unit) != 0 || metric->aggregation != wanted->aggregation)
        return FAIL(error, FAILURE_PARAMETER,
                    "base_service: the %s of %s has another unit, or is added up otherwise", metric->name,
                    name);
    base->sources = arena_array(base->arena, g_array_get_element_size(base->sources));
    query_add_source(base, service, metric);
    return true;
}

/* The base has the current selection's service, range and matchers, unless it is given its own. */
static bool open_base(struct query *base, GError **error)
{
    const struct request *request = base->request;
    const char *match = request_text(request, "base_match"), *service = request_text(request, "base_service");
    bool has_range = request_text(request, "base_from") || request_text(request, "base_until");
    if (!match && !has_range && !service)
        return FAIL(
            error, FAILURE_PARAMETER,
            "say what to compare with: base_match, such as version=\"1.4\", base_from and base_until, "
            "or base_service");
    struct matchers *matchers = NULL;
    if (match && !matchers_parse(base->arena, match, &matchers, error))
        return FAIL_IN(error, "base_match: ");
    base->selection.matchers = match ? matchers : base->selection.matchers;
    base->uncounted = ARENA_NEW(base->arena, struct uncounted, 1);
    return (!service || open_base_service(base, service, error)) &&
           (!has_range || request_range_in(request, "base_from", "base_until", &base->selection.from_ms,
                                           &base->selection.until_ms, error));
}

/* Whether the two sides differ in their ranges alone. */
static bool have_same_labels(const struct sides *sides)
{
    const struct request *request = sides->queries[CURRENT].request;
    const char *match = request_text(request, "base_match");
    return strcmp(sides->queries[BASE].selection.service->name,
                  sides->queries[CURRENT].selection.service->name) == 0 &&
           (!match || g_strcmp0(match, request_text(request, "match")) == 0);
}

static void add_profile(void *context, const struct profile *profile)
{
    struct sides *sides = context;
    const struct slices *slices = &sides->comparison->sides[sides->comparison->reading];
    /* A rollup may hold nothing but the end of an earlier gauge. */
    if (profile_extent(profile).uploads == 0 || !profile_records(profile, slices->metric_id) ||
        !slices_hold(slices, profile))
        return;
    comparison_add_profile(sides->comparison, profile);
    if (sides->values) {
        latency_shifts_add(sides->latencies, profile);
        value_shifts_add(sides->values, profile);
    }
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
                               .rows = true,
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

bool sides_compare(struct sides *sides, struct request *request, struct arena *arena, bool with_shifts,
                   GError **error)
{
    *sides = (struct sides){.caveats = arena_array(arena, sizeof(const char *))};
    struct query *base = &sides->queries[BASE], *current = &sides->queries[CURRENT];
    if (!query_open(current, request, arena, error))
        return false;
    if (current->metric->aggregation == AGGREGATION_LATEST)
        return FAIL(error, FAILURE_PARAMETER,
                    "%s counts from the start of each process, so its ranges cannot be compared",
                    current->metric->name);
    *base = *current;
    struct merge *merge;
    if (!open_base(base, error) || !query_start_merge(current, NULL, &merge, error) ||
        !query_find_uncounted(base, merge->frames, error) ||
        !basis_start_comparison(sides->queries, merge, sides->caveats, &sides->comparison, error))
        return false;

    sides->comparison->same_labels = have_same_labels(sides);
    sides->comparison->is_partial = query_is_partial(base) || query_is_partial(current);
    if (with_shifts) {
        sides->latencies = latency_shifts_create(sides->comparison);
        sides->values = value_shifts_create(sides->comparison);
    }
    const char *per = request_text(request, "per");
    if (!read_side(sides, BASE, error) || !read_side(sides, CURRENT, error) ||
        (per && !divide_by_calls(sides, per, error)) ||
        !query_budget_check(merge->paths->count * COMPARISON_PATH_BYTES, error))
        return false;
    comparison_finish(sides->comparison, current->metric->unit);
    return true;
}

static void write_side(GString *out, const char *key, const struct sides *sides, enum side side)
{
    const struct comparison *comparison = sides->comparison;
    const struct extent *extent = &comparison->sides[side].whole;
    json_open_object(out, key);
    json_string(out, "service", sides->queries[side].selection.service->name);
    json_integer_or_null(out, "from_ms", extent->from_ms, extent->uploads > 0);
    json_integer_or_null(out, "until_ms", extent->until_ms, extent->uploads > 0);
    json_integer(out, "uploads", extent->uploads);
    json_integer(out, "process_ns", extent->process_ns);
    json_integer_or_null(out, "runs", comparison->sides[side].run_count, comparison->basis == BASIS_RUN);
    json_integer(out, "slices", comparison->sides[side].extents->len);
    json_real(out, "total", comparison->totals[side][0]);
    json_close_object(out);
}

void sides_write_header(const struct sides *sides)
{
    const struct query *query = &sides->queries[CURRENT];
    const struct comparison *comparison = sides->comparison;
    GString *out = query->request->reply;
    json_open_object(out, NULL);
    json_string(out, "service", query->selection.service->name);
    json_string(out, "metric", query->metric->name);
    json_string(out, "unit", query->metric->unit);
    json_bool(out, "estimated", query_is_estimated(query));
    json_bool(out, "partial", comparison->is_partial);
    json_string(out, "basis", basis_names[comparison->basis]);
    json_string(out, "per",
                comparison->basis == BASIS_CALL ? function_name(comparison->merge->functions, comparison->per)
                                                : NULL);
    write_side(out, "base", sides, BASE);
    write_side(out, "current", sides, CURRENT);
    json_strings(out, "caveats", sides->caveats);
}

const char *sides_describe_basis(const struct sides *sides)
{
    static const char *const phrases[] = {[BASIS_PROCESS_SECOND] = "per second of each process",
                                          [BASIS_RUN] = "per run",
                                          [BASIS_PROCESS] = "per process",
                                          [BASIS_UPLOAD] = "per upload"};
    const struct comparison *comparison = sides->comparison;
    return comparison->basis != BASIS_CALL
               ? phrases[comparison->basis]
               : arena_printf(comparison->arena, "per call of %s",
                              function_display_name(comparison->merge->functions, comparison->per));
}
