/* GET /compare. */
#include <math.h>
#include <string.h>

#include "api/v1/endpoints.h"
#include "api/v1/sides.h"

#define DEFAULT_LIMIT 50
#define DEFAULT_TEXT_LIMIT 15
#define LISTED_CALLERS 3

const char *const cause_names[] = {
    [CAUSE_UNKNOWN] = "unknown", [CAUSE_MORE_CALLS] = "more_calls", [CAUSE_FEWER_CALLS] = "fewer_calls",
    [CAUSE_SLOWER] = "slower",   [CAUSE_FASTER] = "faster",         [CAUSE_NEW] = "new",
    [CAUSE_GONE] = "gone"};
const char *const gate_names[] = {[GATE_PASS] = "pass", [GATE_FAIL] = "fail", [GATE_UNDECIDED] = "undecided"};
static const char *const outcome_names[] = {
    [OUTCOME_CHANGED] = "changed", [OUTCOME_UNCHANGED] = "unchanged", [OUTCOME_UNDECIDED] = "undecided"};
static const char *const measure_names[] = {
    [MEASURE_COST] = "cost", [MEASURE_PER_CALL] = "per_call", [MEASURE_SELF] = "self"};

/* Its size and its shape in time, into an open object. */
static void json_difference(GString *out, const struct difference *difference, bool is_significant)
{
    double share = difference_share(*difference), margin = difference->margin / fabs(difference->rates[BASE]);
    json_bool(out, "significant", is_significant);
    json_real(out, "change", share);
    json_real(out, "change_low", isfinite(margin) ? fmax(share - margin, -1) : NAN);
    json_real(out, "change_high", share + margin);
    json_bool(out, "steady", is_significant && difference->is_trend);
    if (!is_significant || !difference_has_spike(difference))
        return json_string(out, "during", NULL);
    json_open_object(out, "during");
    json_string(out, "side", difference->spike.side == BASE ? "base" : "current");
    json_integer(out, "from_ms", difference->spike.span.from_ms);
    json_integer(out, "until_ms", difference->spike.span.until_ms);
    json_real(out, "cost", difference->spike.rate);
    json_close_object(out);
}

static void json_split(GString *out, const struct change *change)
{
    if (!change->is_split)
        return json_string(out, "split", NULL);
    const double *cost = change->cost.rates, *calls = change->calls;
    json_open_object(out, "split");
    json_pair(out, "calls", calls[BASE], calls[CURRENT]);
    json_pair(out, "per_call", cost[BASE] / calls[BASE], cost[CURRENT] / calls[CURRENT]);
    json_bool(out, "estimated", change->doubt > 0);
    json_real(out, "from_calls", change->from_calls);
    json_real(out, "from_per_call", change->from_each_call);
    json_close_object(out);
}

static void json_finding(GString *out, const struct merge *merge, const struct finding *finding)
{
    const struct change *change = finding->change;
    json_open_object(out, NULL);
    json_function_names(out, merge->functions, change->function);
    json_string(out, "replaces",
                change->replaces == NO_FUNCTION ? NULL
                                                : function_display_name(merge->functions, change->replaces));
    json_string(out, "cause", cause_names[finding_cause(finding)]);
    json_string(out, "measure", measure_names[finding->measure]);
    json_difference(out, finding_difference(finding), finding->is_significant);
    json_string(out, "origin", function_name(merge->functions, finding->origin->function));
    json_bool(out, "leads", finding->leads);
    json_pair(out, "cost", change->cost.rates[BASE], change->cost.rates[CURRENT]);
    json_pair(out, "self", change->self.rates[BASE], change->self.rates[CURRENT]);
    json_real(out, "explained", finding->explained);
    json_real(out, "p", change_p_value(change, finding->measure));
    json_bool(out, "partial", function_is_partial(merge->functions, change->function));
    json_split(out, change);
    json_open_array(out, "callers");
    uint32_t path = merge->paths->paths[finding->path].parent;
    for (unsigned i = 0; path && i < LISTED_CALLERS; i++, path = merge->paths->paths[path].parent)
        json_string(out, NULL, function_display_name(merge->functions, merge_leaf(merge, path)));
    json_close_array(out);
    json_close_object(out);
}

static void json_latency_shift(GString *out, struct functions *functions, const struct latency_shift *shift)
{
    json_open_object(out, NULL);
    json_function_names(out, functions, shift->function);
    json_real(out, "change", shift->change);
    json_real(out, "p", shift->p_value);
    json_pair(out, "mean_ns", shift->mean.rates[BASE], shift->mean.rates[CURRENT]);
    json_pair(out, "p50_ns", (double)latency_percentile_ns(&shift->sides[BASE], 50),
              (double)latency_percentile_ns(&shift->sides[CURRENT], 50));
    json_pair(out, "p99_ns", (double)latency_percentile_ns(&shift->sides[BASE], 99),
              (double)latency_percentile_ns(&shift->sides[CURRENT], 99));
    json_close_object(out);
}

static void json_value_shift(GString *out, struct functions *functions, const struct value_shift *shift)
{
    json_open_object(out, NULL);
    json_string(out, "name", shift->name);
    json_string(out, "site", shift->site);
    json_string(out, "function",
                shift->function == NO_FUNCTION ? NULL : function_name(functions, shift->function));
    json_string(out, "value", shift->value);
    json_bool(out, "and_above", shift->is_range);
    json_pair(out, "share", shift->share.rates[BASE], shift->share.rates[CURRENT]);
    json_real(out, "p", shift->share.p_value);
    json_close_object(out);
}

static void json_verdict(GString *out, const struct sides *sides, const struct verdict *verdict)
{
    const struct merge *merge = sides->comparison->merge;
    sides_write_header(out, sides);
    json_string(out, "outcome", outcome_names[verdict->outcome]);
    json_string(out, "summary", verdict->summary);
    json_bool(out, "enough_data", !verdict->note);
    json_string(out, "note", verdict->note);
    json_real(out, "limit", verdict->limit);
    json_open_object(out, "total");
    json_difference(out, &verdict->total, verdict->total_is_significant);
    json_real(out, "p", verdict->total.p_value);
    json_close_object(out);
    json_integer(out, "tests", verdict->tests);
    json_integer(out, "significant_count", verdict->significant_count);
    JSON_COLUMN (out, "changes", i, verdict->findings->len)
        json_finding(out, merge, &g_array_index(verdict->findings, struct finding, i));
    JSON_COLUMN (out, "latencies", i, verdict->latencies->len)
        json_latency_shift(out, merge->functions,
                           g_array_index(verdict->latencies, const struct latency_shift *, i));
    JSON_COLUMN (out, "values", i, verdict->values->len)
        json_value_shift(out, merge->functions, &g_array_index(verdict->values, struct value_shift, i));
    /* Last, where emberline-query looks for it. */
    json_string(out, "verdict", gate_names[verdict->gate]);
    json_close_object(out);
}

/* NaN if it is absent. */
static bool read_threshold(const struct request *request, double *share, GError **error)
{
    const char *text = request_text(request, "fail_above");
    amount percent;
    *share = NAN;
    if (!text)
        return true;
    size_t size = strcspn(text, " %");
    if (strcmp(text + size + strspn(text + size, " "), "%") != 0 ||
        !amount_parse(text, size, &percent, &(bool){0}) || percent < 0)
        return FAIL(error, FAILURE_PARAMETER, "fail_above: \"%s\" is not a percentage, such as 10%%", text);
    *share = (double)percent / (double)amount_power_of_ten(AMOUNT_MAX_DECIMALS + 2);
    return *share >= LEAST_LIMIT ||
           FAIL(error, FAILURE_PARAMETER, "fail_above: %s is under the least limit, which is %g%%", text,
                100 * LEAST_LIMIT);
}

bool api_compare(struct request *request, struct arena *arena, GError **error)
{
    size_t limit = request->as_text ? DEFAULT_TEXT_LIMIT : DEFAULT_LIMIT;
    double threshold;
    struct reply reply;
    struct sides sides;
    if (!request_count(request, "limit", &limit, error) || !read_threshold(request, &threshold, error) ||
        !request_open_sides(request, arena, &reply, &sides, error) || !sides_compare(&sides, true, error))
        return false;
    struct verdict verdict = verdict_reach(sides.comparison, sides.latencies, sides.values, threshold);
    GArray *const lists[] = {verdict.findings, verdict.latencies, verdict.values};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_array_set_size(lists[i], MIN(lists[i]->len, limit));
    if (request->as_text)
        compare_write_text(&reply, &sides, &verdict);
    else
        json_verdict(request->reply, &sides, &verdict);
    return true;
}
