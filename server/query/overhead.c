#include "query/overhead.h"

#include "query/results.h"
#include <string.h>

/* Of the program's own CPU time. Advice aims for what the agent's governor would. */
#define AFFORDABLE_PERCENT 2

#define HEADERS_FLAG "-finstrument-functions-exclude-file-list=/usr/include"
#define FUNCTIONS_FLAG "-finstrument-functions-exclude-function-list="
#define MAX_PATTERNS 20

struct adviser {
    struct arena *arena;
    struct functions *functions;
    GArray *rows; /* struct function_sums, the most called first. */
    bool *is_covered;
    amount calls; /* Of those that are not. */
};

static struct function_sums row_at(const struct adviser *adviser, size_t index)
{
    return g_array_index(adviser->rows, struct function_sums, index);
}

/* No flag leaves out a scope. */
static bool is_open(const struct adviser *adviser, size_t index)
{
    struct function_sums row = row_at(adviser, index);
    return !adviser->is_covered[index] && row.calls.count > 0 &&
           function_symbol(adviser->functions, row.function);
}

static void cover(struct adviser *adviser, struct advice *advice, size_t index)
{
    struct function_sums row = row_at(adviser, index);
    adviser->is_covered[index] = true;
    adviser->calls -= row.calls.count;
    advice->calls += row.calls.count;
    g_array_append_val(advice->functions, row);
}

static struct advice start_advice(const struct adviser *adviser, const char *flag)
{
    return (struct advice){flag, 0, arena_array(adviser->arena, sizeof(struct function_sums))};
}

static struct advice exclude_headers(struct adviser *adviser)
{
    struct advice advice = start_advice(adviser, HEADERS_FLAG);
    for (size_t i = 0; i < adviser->rows->len; i++) {
        const char *name =
            is_open(adviser, i) ? function_short_name(adviser->functions, row_at(adviser, i).function) : "";
        if (g_str_has_prefix(name, "std::") || g_str_has_prefix(name, "__gnu_cxx::"))
            cover(adviser, &advice, i);
    }
    return advice;
}

/* gcc leaves out every function whose name, with its scopes and their template arguments, holds a pattern. So
 * this is the longest end of the short name that is also in the full one. NULL for an operator or a lambda.
 */
static const char *pattern_for(struct functions *functions, uint32_t function)
{
    for (const char *end = function_short_name(functions, function); end; end = strstr(end + 1, "::"))
        if (*end && !end[strspn(end, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_:~")] &&
            strstr(function_name(functions, function), end))
            return end;
    return NULL;
}

static int compare_calls(const void *left, const void *right)
{
    return amount_descending(((const struct function_sums *)left)->calls.count,
                             ((const struct function_sums *)right)->calls.count);
}

/* The rows from this one on can go on being counted. */
static size_t first_affordable(const struct adviser *adviser, amount affordable_calls)
{
    size_t index = 0;
    for (amount calls = adviser->calls; index < adviser->rows->len && calls > affordable_calls; index++)
        calls -= is_open(adviser, index) ? row_at(adviser, index).calls.count : 0;
    return index;
}

/* As "at" would validate_request. Nothing can tell a function's overloads apart, so they do not count. */
static bool takes_a_bystander(const struct adviser *adviser, uint32_t function, const char *pattern,
                              size_t first_kept)
{
    struct functions *functions = adviser->functions;
    for (size_t i = first_kept; i < adviser->rows->len; i++) {
        uint32_t other = row_at(adviser, i).function;
        if (is_open(adviser, i) && strstr(function_name(functions, other), pattern) &&
            strcmp(function_short_name(functions, other), function_short_name(functions, function)) != 0)
            return true;
    }
    return false;
}

static struct advice exclude_functions(struct adviser *adviser, amount affordable_calls)
{
    GString *flag = g_string_append(arena_string(adviser->arena), FUNCTIONS_FLAG);
    struct advice advice = start_advice(adviser, NULL);
    size_t first_kept = first_affordable(adviser, affordable_calls);
    for (size_t i = 0, named = 0; i < first_kept && named < MAX_PATTERNS; i++) {
        if (!is_open(adviser, i))
            continue;
        named++;
        uint32_t function = row_at(adviser, i).function;
        const char *pattern = pattern_for(adviser->functions, function);
        if (!pattern || takes_a_bystander(adviser, function, pattern, first_kept))
            continue;
        g_string_append_printf(flag, "%s%s", advice.functions->len ? "," : "", pattern);
        for (size_t k = 0; k < adviser->rows->len; k++)
            if (is_open(adviser, k) &&
                strstr(function_short_name(adviser->functions, row_at(adviser, k).function), pattern))
                cover(adviser, &advice, k);
    }
    advice.flag = flag->str;
    g_array_sort(advice.functions, compare_calls);
    return advice;
}

/* Of the functions that a compiler's flag counts. */
static amount open_calls(const struct adviser *adviser)
{
    amount calls = 0;
    for (size_t i = 0; i < adviser->rows->len; i++)
        calls += is_open(adviser, i) ? row_at(adviser, i).calls.count : 0;
    return calls;
}

/* A list of functions is worth a rebuild only if it is enough. A large program needs round after round, and
 * loses the functions that matter. */
static void advise(struct overhead *overhead, struct arena *arena, GArray *rows, amount affordable_calls)
{
    struct adviser adviser = {arena, overhead->functions, rows, ARENA_NEW(arena, bool, rows->len),
                              overhead->calls};
    overhead->has_costly_hooks = open_calls(&adviser) > affordable_calls;
    if (!overhead->has_costly_hooks)
        return;
    struct advice headers = exclude_headers(&adviser),
                  functions = exclude_functions(&adviser, affordable_calls);
    if (headers.calls > 0)
        g_array_append_val(overhead->advice, headers);
    if (functions.calls > 0 && open_calls(&adviser) <= affordable_calls)
        g_array_insert_val(overhead->advice, functions.calls > headers.calls ? 0 : overhead->advice->len,
                           functions);
}

/* Agents estimate for a whole process, and labels may select a part of one. So the selection gets its calls'
 * share of the estimate for the service. */
static bool estimate_call_ns(struct query query, double *call_ns, GError **error)
{
    struct extent extent;
    amount calls;
    query.selection.matchers = NULL;
    if (!query_extent(&query, &extent, error) ||
        !query_total(&query, service_calls_metric(query.selection.service), &calls, error))
        return false;
    *call_ns = calls > 0 ? (double)extent.health[HEALTH_OVERHEAD_NS] / (double)calls : 0;
    return true;
}

static struct overhead assess(const struct query *query, const struct tree *tree, double call_ns)
{
    struct overhead overhead = {tree->functions,
                                .cpu_ns = tree->nodes[0].total / amount_power_of_ten(tree->decimals),
                                .advice = arena_array(query->arena, sizeof(struct advice))};
    GArray *rows = top_rank(query->arena, tree, TOP_BY_CALLS, NULL).rows;
    for (size_t i = 0; i < rows->len; i++)
        overhead.calls += g_array_index(rows, struct function_sums, i).calls.count;
    amount hooks_ns = 0;
    for (size_t i = 1; i < tree->count; i++) {
        const struct node *node = &tree->nodes[i];
        if (strcmp(function_name(tree->functions, node->function), AGENT_FUNCTION) == 0)
            *(node->parent ? &hooks_ns : &overhead.collector_ns) +=
                node->self / amount_power_of_ten(tree->decimals);
    }
    amount hosts_ns = overhead.cpu_ns - overhead.collector_ns, most_ns = hosts_ns - hosts_ns / 10;
    overhead.least_ns = MIN((amount)round((double)overhead.calls * call_ns), most_ns);
    overhead.overhead_ns = MAX(overhead.least_ns, MIN(hooks_ns, most_ns));
    double affordable_ns = (double)overhead_own_ns(&overhead) * AFFORDABLE_PERCENT / 100;
    if (call_ns > 0 && !query->uncounted->is_governed && !query_has_patched(query))
        advise(&overhead, query->arena, rows, (amount)(affordable_ns / call_ns));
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
