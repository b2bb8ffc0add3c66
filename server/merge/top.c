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
    const struct functions *functions;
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

static amount rank_of(const struct function_sums *sums, enum top_order order)
{
    if (order == TOP_BY_CALLS)
        return sums->calls.known ? sums->calls.count : -1;
    return order == TOP_BY_SELF ? sums->self : sums->total;
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct function_sums *a = left, *b = right;
    const struct ranking *ranking = context;
    int order = amount_descending(rank_of(a, ranking->order), rank_of(b, ranking->order));
    order = order ? order : amount_descending(a->total, b->total);
    return order ? order
                 : strcmp(function_name(ranking->functions, a->function),
                          function_name(ranking->functions, b->function));
}

static struct accumulator *accumulators_create(struct arena *arena, const struct tree *tree)
{
    return ARENA_NEW(arena, struct accumulator, functions_count(tree->functions));
}

/* From one accumulator for each function. */
static GArray *ranked_rows(struct arena *arena, const struct tree *tree, struct accumulator *accumulators,
                           enum top_order order, bool are_partial)
{
    GArray *rows = arena_array(arena, sizeof(struct function_sums));
    for (uint32_t i = 0; i < functions_count(tree->functions); i++) {
        accumulators[i].sums.function = i;
        accumulators[i].sums.calls.partial = are_partial || function_is_partial(tree->functions, i);
        if (accumulators[i].sums.total != 0 || accumulators[i].sums.calls.count != 0)
            g_array_append_val(rows, accumulators[i].sums);
    }
    g_array_sort_with_data(rows, compare_rows, &(struct ranking){tree->functions, order});
    return rows;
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
    return (struct top){ranked_rows(arena, tree, accumulators, order, false), matched.sums.total,
                        matched.sums.total_variance};
}

struct neighbours top_neighbours(struct arena *arena, const struct tree *tree, uint32_t function)
{
    struct accumulator own = {
        .sums = {function, .calls.partial = function_is_partial(tree->functions, function)}};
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
    return (struct neighbours){own.sums,
                               ranked_rows(arena, tree, callers, TOP_BY_TOTAL, own.sums.calls.partial),
                               ranked_rows(arena, tree, callees, TOP_BY_TOTAL, own.sums.calls.partial)};
}
