#include "api/v1/sides.h"

#include <string.h>

#include "api/v1/parameters.h"

const char *const basis_names[] = {[BASIS_PROCESS_SECOND] = "process_second",
                                   [BASIS_RUN] = "run",
                                   [BASIS_PROCESS] = "process",
                                   [BASIS_UPLOAD] = "upload",
                                   [BASIS_CALL] = "call"};

const char *const basis_phrases[] = {[BASIS_PROCESS_SECOND] = "per second of each process",
                                     [BASIS_RUN] = "per run",
                                     [BASIS_PROCESS] = "per process",
                                     [BASIS_UPLOAD] = "per upload"};

static bool select_base_service(struct query *base, const char *name, GError **error)
{
    const struct metric_info *wanted = base->metric;
    if (!query_select(base, name, wanted->name, error))
        return FAIL_IN(error, "base_service: ");
    return (strcmp(base->metric->unit, wanted->unit) == 0 &&
            base->metric->aggregation == wanted->aggregation) ||
           FAIL(error, FAILURE_PARAMETER,
                "base_service: the %s of %s has another unit, or is added up otherwise", base->metric->name,
                name);
}

/* The base has the current selection's service, range and matchers, unless it is given its own. */
static bool select_base(const struct request *request, struct sides *sides, GError **error)
{
    struct query *base = &sides->queries[BASE];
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
    sides->same_labels = (!service || strcmp(service, base->selection.service->name) == 0) &&
                         (!match || g_strcmp0(match, request_text(request, "match")) == 0);
    return (!service || select_base_service(base, service, error)) &&
           (!has_range || request_range_in(request, "base_from", "base_until", &base->selection.from_ms,
                                           &base->selection.until_ms, error));
}

bool request_open_sides(struct request *request, struct arena *arena, struct reply *reply,
                        struct sides *sides, GError **error)
{
    if (!request_open_reply(request, arena, reply, error))
        return false;
    if (reply->query.metric->aggregation == AGGREGATION_LATEST)
        return FAIL(error, FAILURE_PARAMETER,
                    "%s counts from the start of each process, so its ranges cannot be compared",
                    reply->query.metric->name);
    *sides = (struct sides){{[BASE] = query_fork(&reply->query), [CURRENT] = reply->query},
                            .asked = {request_text(request, "basis"), request_text(request, "per")}};
    return select_base(request, sides, error);
}

void json_pair(GString *out, const char *key, double base, double current)
{
    json_open_object(out, key);
    json_real(out, "base", base);
    json_real(out, "current", current);
    json_close_object(out);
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

void sides_write_header(GString *out, const struct sides *sides)
{
    const struct query *query = &sides->queries[CURRENT];
    const struct comparison *comparison = sides->comparison;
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
    const struct comparison *comparison = sides->comparison;
    return comparison->basis != BASIS_CALL
               ? basis_phrases[comparison->basis]
               : arena_printf(comparison->arena, "per call of %s",
                              function_display_name(comparison->merge->functions, comparison->per));
}
