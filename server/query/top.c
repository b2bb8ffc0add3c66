#include "query/top.h"

#include <string.h>

#include "query/search.h"

/* Nodes are added in pre-order, so one lies under an earlier one exactly if it comes before that one's end.
 */
struct tally {
    struct function_sums sums;
    uint32_t covered_until, counted_until;
};

struct ranking {
    const struct functions *functions;
    enum top_order order;
};

static void tally_add(struct tally *tally, const struct tree *tree, uint32_t index)
{
    const struct node *node = &tree->nodes[index];
    tally->sums.inlined = node->inlined && (tally->sums.inlined || tally->covered_until == 0);
    tally->sums.self += node->self;
    tally->sums.self_variance += node->self_variance;
    calls_add(&tally->sums.calls, node->calls);
    if (index >= tally->covered_until) {
        tally->sums.total += node->total;
        tally->sums.total_variance += node->total_variance;
        tally->covered_until = node->end;
    }
    if (node->calls.known && index >= tally->counted_until) {
        tally->sums.counted_total += node->counted_total;
        tally->sums.outermost_calls += node->calls.count;
        tally->counted_until = node->end;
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

static struct tally *tallies_create(struct arena *arena, const struct tree *tree)
{
    return ARENA_NEW(arena, struct tally, functions_count(tree->functions));
}

/* From one tally for each function. */
static GArray *ranked_rows(struct arena *arena, const struct tree *tree, struct tally *tallies,
                           enum top_order order, bool are_partial)
{
    GArray *rows = arena_array(arena, sizeof(struct function_sums));
    for (uint32_t i = 0; i < functions_count(tree->functions); i++) {
        tallies[i].sums.function = i;
        tallies[i].sums.calls.partial = are_partial || function_is_partial(tree->functions, i);
        if (tallies[i].sums.total != 0 || tallies[i].sums.calls.count != 0)
            g_array_append_val(rows, tallies[i].sums);
    }
    g_array_sort_with_data(rows, compare_rows, &(struct ranking){tree->functions, order});
    return rows;
}

struct top top_rank(struct arena *arena, const struct tree *tree, enum top_order order, const char *search)
{
    const bool *is_match = search ? search_functions(arena, tree->functions, search) : NULL;
    struct tally *tallies = tallies_create(arena, tree), matched = {0};
    for (uint32_t i = 1; i < tree->count; i++) {
        uint32_t function = tree->nodes[i].function;
        if (!is_match || is_match[function]) {
            tally_add(&tallies[function], tree, i);
            tally_add(&matched, tree, i);
        }
    }
    return (struct top){ranked_rows(arena, tree, tallies, order, false), matched.sums.total,
                        matched.sums.total_variance};
}

struct neighbours top_neighbours(struct arena *arena, const struct tree *tree, uint32_t function)
{
    struct tally own = {.sums = {function, .calls.partial = function_is_partial(tree->functions, function)}};
    struct tally *callers = tallies_create(arena, tree), *callees = tallies_create(arena, tree);
    for (uint32_t i = 1; i < tree->count; i++) {
        uint32_t callee = tree->nodes[i].function, caller = tree->nodes[tree->nodes[i].parent].function;
        if (callee == function)
            tally_add(&own, tree, i);
        if (callee == function && caller != NO_FUNCTION)
            tally_add(&callers[caller], tree, i);
        if (caller == function)
            tally_add(&callees[callee], tree, i);
    }
    return (struct neighbours){own.sums,
                               ranked_rows(arena, tree, callers, TOP_BY_TOTAL, own.sums.calls.partial),
                               ranked_rows(arena, tree, callees, TOP_BY_TOTAL, own.sums.calls.partial)};
}
