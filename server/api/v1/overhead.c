/* GET /overhead. */
#include "api/v1/endpoints.h"
#include "api/v1/query.h"
#include "api/v1/table.h"
#include "base/json.h"
#include "merge/catalog.h"
#include "query/advice.h"

/* Of the program's own CPU time. Advice aims for what the agent's governor would. */
#define AFFORDABLE_PERCENT 2
#define LISTED_FUNCTIONS 20

struct overhead {
    amount cpu_ns, calls, overhead_ns;
    struct plan plan;
};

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
    struct extent extent = {0};
    amount calls = 0;
    query.selection.matchers = NULL;
    if (!query_scan(&query, (struct needs){0}, (struct scan_parts){0}, extent_add_profile, &extent, error) ||
        (totals.metrics[0] && !query_scan(&query, (struct needs){0}, totals, add_total, &calls, error)))
        return false;
    *call_ns = calls > 0 ? (double)extent.health[HEALTH_OVERHEAD_NS] / (double)calls : 0;
    return true;
}

static struct overhead assess(const struct query *query, const struct tree *tree, double call_ns)
{
    struct overhead overhead = {.cpu_ns = tree->nodes[0].total / amount_power_of_ten(tree->decimals)};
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

static amount saving_ns(const struct overhead *overhead, const struct advice *advice)
{
    return (amount)((double)overhead->overhead_ns * (double)advice->calls / (double)overhead->calls);
}

static void json_advice(GString *out, const char *key, const struct overhead *overhead,
                        const struct advice *advice, struct functions *functions)
{
    json_open_object(out, key);
    json_string(out, "flag", advice->flag);
    json_integer(out, "calls", advice->calls);
    json_integer(out, "saving_ns", saving_ns(overhead, advice));
    json_integer(out, "function_count", advice->functions->len);
    json_open_array(out, "functions");
    for (size_t i = 0; i < MIN(advice->functions->len, LISTED_FUNCTIONS); i++) {
        const struct function_sums *row = &g_array_index(advice->functions, struct function_sums, i);
        json_open_object(out, NULL);
        json_function_names(out, functions, row->function);
        json_integer(out, "calls", row->calls.count);
        json_close_object(out);
    }
    json_close_array(out);
    json_close_object(out);
}

static void json_overhead(const struct query *query, const struct overhead *overhead,
                          struct functions *functions)
{
    GString *out = query->request->reply;
    json_open_object(out, NULL);
    json_string(out, "service", query->selection.service->name);
    json_integer(out, "cpu_ns", overhead->cpu_ns);
    json_integer(out, "overhead_ns", overhead->overhead_ns);
    json_integer(out, "calls", overhead->calls);
    json_bool(out, "governed", query->uncounted->is_governed);
    json_bool(out, "partial", query->uncounted->has_any);
    json_open_array(out, "advice");
    for (size_t i = 0; i < overhead->plan.flags->len; i++)
        json_advice(out, NULL, overhead, &g_array_index(overhead->plan.flags, struct advice, i), functions);
    json_close_array(out);
    if (overhead->plan.by_attribute.calls > 0)
        json_advice(out, "by_attribute", overhead, &overhead->plan.by_attribute, functions);
    json_close_object(out);
}

static void text_overhead(const struct query *query, const struct overhead *overhead,
                          struct functions *functions)
{
    struct arena *arena = query->arena;
    GString *out = query->request->reply;
    amount own_ns = overhead->cpu_ns - overhead->overhead_ns;
    g_string_append_printf(out, "%s: counting %s calls adds an estimated %s to the CPU time (%s of %s).\n",
                           query->selection.service->name, cell_integer(arena, overhead->calls),
                           cell_percent(arena, overhead->overhead_ns, own_ns),
                           cell_duration(arena, overhead->overhead_ns),
                           cell_duration(arena, overhead->cpu_ns));
    if (query->uncounted->has_any)
        g_string_append(out, "To keep to its budget, the agent has stopped counting some functions. "
                             "top --metric " UNCOUNTED_METRIC " lists them.\n");
    const struct advice *by_attribute = &overhead->plan.by_attribute;
    if (overhead->plan.flags->len == 0 && by_attribute->calls == 0)
        return;

    struct table table = table_create(arena, "rrl");
    TABLE_ADD(&table, "SAVES", "FUNCTIONS", "FLAG FOR GCC");
    for (size_t i = 0; i < overhead->plan.flags->len; i++) {
        const struct advice *advice = &g_array_index(overhead->plan.flags, struct advice, i);
        TABLE_ADD(&table, cell_percent(arena, saving_ns(overhead, advice), own_ns),
                  cell_integer(arena, advice->functions->len), advice->flag);
    }
    if (overhead->plan.flags->len > 0)
        table_write(&table, g_string_append_c(out, '\n'));
    if (by_attribute->calls > 0)
        g_string_append_printf(out, "\nNo flag can single these out. To save %s, mark them %s:\n",
                               cell_percent(arena, saving_ns(overhead, by_attribute), own_ns),
                               by_attribute->flag);
    for (size_t i = 0; i < by_attribute->functions->len; i++)
        g_string_append_printf(
            out, "  %s\n",
            function_name(functions,
                          g_array_index(by_attribute->functions, struct function_sums, i).function));
    g_string_append(
        out, "\nWith clang, build with -fxray-instrument instead: the agent then keeps to a budget.\n");
}

bool api_overhead(struct request *request, struct arena *arena, GError **error)
{
    struct query query;
    struct merge *merge;
    struct tree tree;
    double call_ns;
    if (!query_open(&query, request, arena, error) || !estimate_call_ns(query, &call_ns, error) ||
        !service_find_metric(query.selection.service, "cpu", &query.metric, error) ||
        !query_start_merge(&query, NULL, &merge, error) ||
        !query_build_tree(&query, merge, true, ALL_NODES, &tree, error))
        return false;
    struct overhead overhead = assess(&query, &tree, call_ns);
    if (request->as_text)
        text_overhead(&query, &overhead, tree.functions);
    else
        json_overhead(&query, &overhead, tree.functions);
    return true;
}
