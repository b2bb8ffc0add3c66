#include "merge/top.h"

#include <string.h>

#include "merge/search.h"

/* Nodes are added in pre-order, so one lies under an earlier one exactly if it comes before that one's end.
 */
struct accumulator {
    struct function_sums sums;
    uint32_t covered_until, counted_until;
};

struct ranking {
    const struct tree *tree;
    enum top_order order;
};

static void accumulator_add(struct accumulator *accumulator, const struct tree *tree, uint32_t index)
{
    const struct node *node = &tree->nodes[index];
    accumulator->sums.inlined =
        node->inlined && (accumulator->sums.inlined || accumulator->covered_until == 0);
    accumulator->sums.self += node->self;
    accumulator->sums.self_variance += node->self_variance;
    calls_add(&accumulator->sums.calls, node->calls);
    if (index >= accumulator->covered_until) {
        accumulator->sums.total += node->total;
        accumulator->sums.total_variance += node->total_variance;
        accumulator->covered_until = node->end;
    }
    if (node->calls.known && index >= accumulator->counted_until) {
        accumulator->sums.counted_total += node->counted_total;
        accumulator->sums.outermost_calls += node->calls.count;
        accumulator->counted_until = node->end;
    }
}

static amount rank_of(const struct function_sums *sums, const struct ranking *ranking)
{
    if (ranking->order != TOP_BY_CALLS)
        return ranking->order == TOP_BY_SELF ? sums->self : sums->total;
    const struct count *count = counts_of(ranking->tree->counts, sums->function);
    return count->has_estimate ? count->estimate.calls : sums->calls.known ? sums->calls.count : -1;
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct function_sums *a = left, *b = right;
    const struct ranking *ranking = context;
    int order = amount_descending(rank_of(a, ranking), rank_of(b, ranking));
    order = order ? order : amount_descending(a->total, b->total);
    return order ? order
                 : strcmp(function_name(ranking->tree->functions, a->function),
                          function_name(ranking->tree->functions, b->function));
}

static struct accumulator *accumulators_create(struct arena *arena, const struct tree *tree)
{
    struct accumulator *accumulators = ARENA_NEW(arena, struct accumulator, functions_count(tree->functions));
    for (uint32_t i = 0; i < functions_count(tree->functions); i++)
        accumulators[i].sums.function = i;
    return accumulators;
}

/* From one accumulator for each function. */
static GArray *ranked_rows(struct arena *arena, const struct tree *tree,
                           const struct accumulator *accumulators, enum top_order order)
{
    GArray *rows = arena_array(arena, sizeof(struct function_sums));
    for (uint32_t i = 0; i < functions_count(tree->functions); i++)
        if (accumulators[i].sums.total != 0 || accumulators[i].sums.calls.count != 0)
            g_array_append_val(rows, accumulators[i].sums);
    g_array_sort_with_data(rows, compare_rows, &(struct ranking){tree, order});
    return rows;
}

/* For the sums of all a function's nodes, which do not have its calls if it is patched. */
static void settle_function(const struct tree *tree, struct function_sums *sums)
{
    const struct count *count = counts_of(tree->counts, sums->function);
    sums->calls.partial = function_is_partial(tree->functions, sums->function);
    if (!count->is_patched)
        return;
    enum tally_clock clock = tally_clock_of(tree->metric);
    sums->calls = calls_of_count(count);
    sums->counted_total = clock != TALLY_CLOCKS ? count->tally.counted_ns[clock] : UNKNOWN_SUM;
    sums->outermost_calls =
        count_knows_outermost(count) ? count->tally.calls - count->tally.nested_calls : UNKNOWN_SUM;
}

/* For the sums of the calls between two functions. */
static void settle_edge(const struct tree *tree, uint32_t caller, uint32_t callee, struct calls *calls)
{
    bool has_patched =
        counts_of(tree->counts, caller)->is_patched || counts_of(tree->counts, callee)->is_patched;
    calls->partial = (calls->known || !has_patched) && (function_is_partial(tree->functions, caller) ||
                                                        function_is_partial(tree->functions, callee) ||
                                                        tree_lacks_flat_calls(tree, caller, callee));
}

struct top top_rank(struct arena *arena, const struct tree *tree, enum top_order order, const char *search)
{
    const bool *is_match = search ? search_functions(arena, tree->functions, search) : NULL;
    struct accumulator *accumulators = accumulators_create(arena, tree), matched = {0};
    for (uint32_t i = 1; i < tree->count; i++) {
        uint32_t function = tree->nodes[i].function;
        if (!is_match || is_match[function]) {
            accumulator_add(&accumulators[function], tree, i);
            accumulator_add(&matched, tree, i);
        }
    }
    for (uint32_t i = 0; i < functions_count(tree->functions); i++)
        if (!is_match || is_match[i])
            settle_function(tree, &accumulators[i].sums);
    return (struct top){ranked_rows(arena, tree, accumulators, order), matched.sums.total,
                        matched.sums.total_variance};
}

struct neighbours top_neighbours(struct arena *arena, const struct tree *tree, uint32_t function)
{
    struct accumulator own = {.sums.function = function};
    struct accumulator *callers = accumulators_create(arena, tree),
                       *callees = accumulators_create(arena, tree);
    for (uint32_t i = 1; i < tree->count; i++) {
        uint32_t callee = tree->nodes[i].function, caller = tree->nodes[tree->nodes[i].parent].function;
        if (callee == function)
            accumulator_add(&own, tree, i);
        if (callee == function && caller != NO_FUNCTION)
            accumulator_add(&callers[caller], tree, i);
        if (caller == function)
            accumulator_add(&callees[callee], tree, i);
    }
    settle_function(tree, &own.sums);
    for (uint32_t i = 0; i < functions_count(tree->functions); i++) {
        settle_edge(tree, i, function, &callers[i].sums.calls);
        settle_edge(tree, function, i, &callees[i].sums.calls);
    }
    return (struct neighbours){own.sums, ranked_rows(arena, tree, callers, TOP_BY_TOTAL),
                               ranked_rows(arena, tree, callees, TOP_BY_TOTAL)};
}
