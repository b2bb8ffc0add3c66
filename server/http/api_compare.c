/* GET /compare. */
#include <math.h>
#include <string.h>

#include "base/json.h"
#include "http/api.h"
#include "http/verdict.h"
#include "query/values.h"

#define DEFAULT_LIMIT 50
#define DEFAULT_TEXT_LIMIT 15
#define LISTED_CALLERS 3

const char *const cause_names[] = {
    [CAUSE_UNKNOWN] = "unknown", [CAUSE_MORE_CALLS] = "more_calls", [CAUSE_FEWER_CALLS] = "fewer_calls",
    [CAUSE_SLOWER] = "slower",   [CAUSE_FASTER] = "faster",         [CAUSE_NEW] = "new",
    [CAUSE_GONE] = "gone"};
const char *const outcome_names[] = {
    [OUTCOME_PASS] = "pass", [OUTCOME_FAIL] = "fail", [OUTCOME_UNDECIDED] = "undecided"};

static void json_pair(GString *out, const char *key, double base, double current)
{
    json_open_object(out, key);
    json_real(out, "base", base);
    json_real(out, "current", current);
    json_close_object(out);
}

/* Bonferroni's: that of noise giving as much in any of the tests. */
static void json_p_value(GString *out, const struct verdict *verdict, double p_value)
{
    json_real(out, "p", verdict->shortage ? 1 : fmin(p_value * (double)verdict->tests, 1));
}

static void json_split(GString *out, const struct change *change)
{
    if (!change->is_split)
        return json_string(out, "split", NULL);
    const double *cost = change->cost.rates, *calls = change->calls;
    json_open_object(out, "split");
    json_pair(out, "calls", calls[BASE], calls[CURRENT]);
    json_pair(out, "per_call", cost[BASE] / calls[BASE], cost[CURRENT] / calls[CURRENT]);
    json_real(out, "from_calls", change->from_calls);
    json_real(out, "from_per_call", change->from_each_call);
    json_close_object(out);
}

static void json_finding(GString *out, const struct verdict *verdict, const struct finding *finding)
{
    const struct merge *merge = verdict->sides->comparison->merge;
    const struct change *change = finding->change;
    json_open_object(out, NULL);
    json_function_names(out, merge->functions, change->function);
    json_string(out, "cause", cause_names[change->cause]);
    json_bool(out, "significant", finding->is_significant);
    json_string(out, "origin", function_name(merge->functions, finding->origin->function));
    json_bool(out, "leads", finding->leads);
    json_pair(out, "cost", change->cost.rates[BASE], change->cost.rates[CURRENT]);
    json_real(out, "change", difference_share(change->cost));
    json_real(out, "explained", finding->explained);
    json_p_value(out, verdict, change->cost.p_value);
    json_bool(out, "partial", function_is_partial(merge->functions, change->function));
    json_split(out, change);
    json_open_array(out, "callers");
    uint32_t path = merge->paths->paths[finding->path].parent;
    for (unsigned i = 0; path && i < LISTED_CALLERS; i++, path = merge->paths->paths[path].parent)
        json_string(out, NULL, function_short_name(merge->functions, merge_leaf(merge, path)));
    json_close_array(out);
    json_close_object(out);
}

static void json_latency_shift(GString *out, const struct verdict *verdict, const struct latency_shift *shift)
{
    json_open_object(out, NULL);
    json_function_names(out, verdict->sides->comparison->merge->functions, shift->function);
    json_real(out, "change", shift->change);
    json_p_value(out, verdict, shift->p_value);
    json_pair(out, "mean_ns", shift->mean.rates[BASE], shift->mean.rates[CURRENT]);
    json_pair(out, "p50_ns", (double)latency_percentile_ns(&shift->sides[BASE], 50),
              (double)latency_percentile_ns(&shift->sides[CURRENT], 50));
    json_pair(out, "p99_ns", (double)latency_percentile_ns(&shift->sides[BASE], 99),
              (double)latency_percentile_ns(&shift->sides[CURRENT], 99));
    json_close_object(out);
}

static void json_value_shift(GString *out, const struct verdict *verdict, const struct value_shift *shift)
{
    struct functions *functions = verdict->sides->comparison->merge->functions;
    json_open_object(out, NULL);
    json_string(out, "name", shift->name);
    json_string(out, "site", shift->site);
    json_string(out, "function",
                shift->function == NO_FUNCTION ? NULL : function_name(functions, shift->function));
    json_string(out, "value", shift->value);
    json_bool(out, "and_above", shift->is_range);
    json_pair(out, "share", shift->share.rates[BASE], shift->share.rates[CURRENT]);
    json_p_value(out, verdict, shift->share.p_value);
    json_close_object(out);
}

static void json_verdict(GString *out, const struct verdict *verdict)
{
    sides_write_header(verdict->sides);
    json_bool(out, "enough_data", !verdict->shortage);
    json_string(out, "note", verdict->shortage);
    json_integer(out, "tests", verdict->tests);
    json_integer(out, "significant_count", verdict->significant_count);
    JSON_COLUMN (out, "changes", i, verdict->findings->len)
        json_finding(out, verdict, &g_array_index(verdict->findings, struct finding, i));
    JSON_COLUMN (out, "latencies", i, verdict->latencies->len)
        json_latency_shift(out, verdict, g_array_index(verdict->latencies, const struct latency_shift *, i));
    JSON_COLUMN (out, "values", i, verdict->values->len)
        json_value_shift(out, verdict, &g_array_index(verdict->values, struct value_shift, i));
    /* Last, where emberline-query looks for it. */
    json_string(out, "verdict", outcome_names[verdict->outcome]);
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
    return *share >= LEAST_CHANGE ||
           FAIL(error, FAILURE_PARAMETER,
                "fail_above: no change of under %g%% is significant, so %s could not be held to",
                100 * LEAST_CHANGE, text);
}

static struct verdict judge(const struct sides *sides, double threshold)
{
    struct changes changes = changes_find(sides->comparison);
    struct verdict verdict = {.sides = sides, .shortage = comparison_shortage(sides->comparison)};
    verdict.tests = changes.tests + latency_shifts_test(sides->latencies) + value_shifts_test(sides->values);
    double p_value = verdict.shortage ? 0 : FAMILY_P_VALUE / (double)MAX(verdict.tests, 1);
    verdict.findings = ranking_list(&changes, p_value);
    if (!comparison_has_both(sides->comparison))
        g_array_set_size(verdict.findings, 0);
    verdict.latencies = latency_shifts_list(sides->latencies, p_value);
    verdict.values = value_shifts_list(sides->values, p_value);

    verdict.outcome = isnan(threshold) ? OUTCOME_NONE : verdict.shortage ? OUTCOME_UNDECIDED : OUTCOME_PASS;
    for (size_t i = 0; i < verdict.findings->len; i++) {
        const struct finding *finding = &g_array_index(verdict.findings, struct finding, i);
        verdict.significant_count += finding->is_significant;
        if (finding->is_significant && finding->leads && difference_share(finding->change->cost) > threshold)
            verdict.outcome = OUTCOME_FAIL;
    }
    return verdict;
}

bool api_compare(struct request *request, struct arena *arena, GError **error)
{
    size_t limit = request->as_text ? DEFAULT_TEXT_LIMIT : DEFAULT_LIMIT;
    double threshold;
    struct sides sides;
    if (!request_count(request, "limit", &limit, error) || !read_threshold(request, &threshold, error) ||
        !sides_compare(&sides, request, arena, true, error))
        return false;
    struct verdict verdict = judge(&sides, threshold);
    GArray *const lists[] = {verdict.findings, verdict.latencies, verdict.values};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_array_set_size(lists[i], MIN(lists[i]->len, limit));
    if (request->as_text)
        verdict_write_text(&verdict);
    else
        json_verdict(request->reply, &verdict);
    return true;
}
