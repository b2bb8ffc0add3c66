#include "query/overhead.h"

#include "query/results.h"

/* Of the program's own CPU time. Advice aims for what the agent's governor would. */
#define AFFORDABLE_PERCENT 2

static void add_total(void *context, const struct profile *profile)
{
    for (size_t i = 0; i < profile->series_count; i++)
        *(amount *)context += profile->series[i].metric_count > 0 ? profile->series[i].metrics->total : 0;
}

/* Agents estimate for a whole process, and labels may select a part of one. So the selection gets its calls'
 * share of the estimate for the service. */
static bool estimate_call_ns(struct query query, double *call_ns, GError **error)
{
    struct scan_parts totals = {.metrics = {service_calls_metric(query.selection.service)}};
    struct extent extent;
    amount calls = 0;
    query.selection.matchers = NULL;
    if (!query_extent(&query, &extent, error) ||
        (totals.metrics[0] && !query_scan(&query, (struct needs){0}, totals, add_total, &calls, error)))
        return false;
    *call_ns = calls > 0 ? (double)extent.health[HEALTH_OVERHEAD_NS] / (double)calls : 0;
    return true;
}

static struct overhead assess(const struct query *query, const struct tree *tree, double call_ns)
{
    struct overhead overhead = {tree->functions,
                                .cpu_ns = tree->nodes[0].total / amount_power_of_ten(tree->decimals)};
    for (size_t i = 1; i < tree->count; i++)
        overhead.calls += tree->nodes[i].calls.count;
    overhead.overhead_ns =
        MIN((amount)((double)overhead.calls * call_ns), overhead.cpu_ns - overhead.cpu_ns / 10);
    double affordable_ns = (double)(overhead.cpu_ns - overhead.overhead_ns) * AFFORDABLE_PERCENT / 100;
    bool can_help = call_ns > 0 && !query->uncounted->is_governed;
    overhead.plan =
        advice_plan(query->arena, tree, can_help ? (amount)(affordable_ns / call_ns) : overhead.calls);
    return overhead;
}

bool query_overhead(struct query *query, struct overhead *out, GError **error)
{
    struct tree tree;
    double call_ns;
    if (!estimate_call_ns(*query, &call_ns, error) ||
        !service_find_metric(query->selection.service, "cpu", &query->metric, error) ||
        !query_tree(query, true, ALL_NODES, &tree, error))
        return false;
    *out = assess(query, &tree, call_ns);
    return true;
}
