#include "query/advice.h"

#include <string.h>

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

static struct advice exclude_functions(struct adviser *adviser, amount affordable_calls)
{
    GString *flag = g_string_append(arena_string(adviser->arena), FUNCTIONS_FLAG);
    struct advice advice = start_advice(adviser, NULL);
    for (size_t i = 0, patterns = 0;
         i < adviser->rows->len && patterns < MAX_PATTERNS && adviser->calls > affordable_calls; i++) {
        const char *pattern =
            is_open(adviser, i) ? pattern_for(adviser->functions, row_at(adviser, i).function) : NULL;
        if (!pattern)
            continue;
        g_string_append_printf(flag, "%s%s", patterns++ ? "," : "", pattern);
        for (size_t k = 0; k < adviser->rows->len; k++)
            if (is_open(adviser, k) &&
                strstr(function_short_name(adviser->functions, row_at(adviser, k).function), pattern))
                cover(adviser, &advice, k);
    }
    advice.flag = flag->str;
    g_array_sort(advice.functions, compare_calls);
    return advice;
}

GArray *advice_list(struct arena *arena, const struct tree *tree, amount affordable_calls)
{
    GArray *rows = top_rank(arena, tree, TOP_BY_CALLS, NULL).rows,
           *all = arena_array(arena, sizeof(struct advice));
    struct adviser adviser = {arena, tree->functions, rows, ARENA_NEW(arena, bool, rows->len), 0};
    for (size_t i = 0; i < rows->len; i++)
        adviser.calls += row_at(&adviser, i).calls.count;
    if (adviser.calls <= affordable_calls)
        return all;

    struct advice headers = exclude_headers(&adviser),
                  functions = exclude_functions(&adviser, affordable_calls);
    if (headers.calls > 0)
        g_array_append_val(all, headers);
    if (functions.calls > 0)
        g_array_insert_val(all, functions.calls > headers.calls ? 0 : all->len, functions);
    return all;
}
