#include "merge/tree.h"

#include <stdlib.h>
#include <string.h>

#include "base/query_budget.h"
#include "base/sort.h"
#include "base/text.h"
#include "profile/units.h"

/* About what choosing takes for each path, and laying out or pruning for each node. */
#define SCRATCH_BYTES 33

struct named_function {
    const char *name;
    uint32_t function;
};

/* The merged paths that become nodes, renumbered. */
struct chosen {
    size_t count;
    uint32_t *merged; /* The number that each has in the merge. */
    struct path *paths;
};

/* Every path but the empty one, ordered by the name of its last function. Only the functions are compared,
 * and there are far fewer of them; the paths then take a counting sort. */
static const uint32_t *paths_by_name(struct arena *arena, const struct functions *functions,
                                     struct chosen chosen)
{
    size_t count = functions_count(functions);
    struct named_function *sorted = ARENA_NEW(arena, struct named_function, count);
    for (uint32_t i = 0; i < count; i++)
        sorted[i] = (struct named_function){function_name(functions, i), i};
    qsort(sorted, count, sizeof *sorted, text_compare);

    uint32_t *next = ARENA_NEW(arena, uint32_t, count);
    for (uint32_t path = 1; path < chosen.count; path++)
        next[chosen.paths[path].frame]++;
    for (uint32_t i = 0, start = 0; i < count; i++) {
        uint32_t paths = next[sorted[i].function];
        next[sorted[i].function] = start;
        start += paths;
    }
    uint32_t *order = ARENA_NEW(arena, uint32_t, chosen.count - 1);
    for (uint32_t path = 1; path < chosen.count; path++)
        order[next[chosen.paths[path].frame]++] = path;
    return order;
}

/* By merged path. Parents come before children, so here and below a pass does the work of a walk. */
static const amount *sum_totals(struct arena *arena, const struct merge *merge, bool *has_negatives)
{
    amount *totals = ARENA_NEW(arena, amount, merge->paths->count);
    for (uint32_t path = merge->paths->count - 1; path > 0; path--) {
        *has_negatives |= merge_self(merge, path) < 0;
        totals[path] += merge_self(merge, path);
        totals[merge->paths->paths[path].parent] += totals[path];
    }
    return totals;
}

/* The same for their variances; NULL if there are none. */
static const double *sum_variances(struct arena *arena, const struct merge *merge)
{
    double *totals = merge->variances->len > 0 ? ARENA_NEW(arena, double, merge->paths->count) : NULL;
    for (uint32_t path = merge->paths->count - 1; totals && path > 0; path--) {
        totals[path] += merge_variance(merge, path);
        totals[merge->paths->paths[path].parent] += totals[path];
    }
    return totals;
}

/* Never less for a larger total, and 0 only for 0: its length in bits, and the next few after the first. */
#define GRADE_BITS 4
#define GRADES (128 << GRADE_BITS)

static unsigned grade_of(amount total)
{
    uint64_t high = total >> 64, low = total;
    unsigned length = high ? 128 - __builtin_clzll(high) : 64 - __builtin_clzll(low | 1);
    unsigned shift = MAX(length, GRADE_BITS + 1) - (GRADE_BITS + 1);
    return (shift << GRADE_BITS) + (unsigned)(total >> shift);
}

/* The highest grade that `wanted` of the paths reach, or else 0. Counts those below it that have a value. */
static unsigned least_grade(const amount *totals, const bool *is_hidden, size_t count, size_t wanted,
                            size_t *omitted)
{
    size_t counts[GRADES] = {0}, reached = 0;
    for (size_t path = 0; path < count; path++)
        counts[is_hidden[path] ? 0 : grade_of(totals[path])]++;
    unsigned grade = GRADES;
    while (grade > 0 && reached < wanted)
        reached += counts[--grade];
    *omitted = grade > 0 ? count - reached - counts[0] : 0;
    return grade;
}

/* Those that reach the grade, which their ancestors do too. */
static struct chosen choose_paths(struct arena *arena, const struct merge *merge, const amount *totals,
                                  const bool *is_hidden, unsigned grade)
{
    size_t count = merge->paths->count;
    struct chosen chosen = {.merged = arena_alloc(arena, count * sizeof *chosen.merged),
                            .paths = arena_alloc(arena, count * sizeof *chosen.paths)};
    uint32_t *numbers = arena_alloc(arena, count * sizeof *numbers);
    for (uint32_t path = 0; path < count; path++) {
        if (is_hidden[path] || (grade > 0 && grade_of(totals[path]) < grade))
            continue;
        numbers[path] = chosen.count;
        chosen.merged[chosen.count] = path;
        chosen.paths[chosen.count++] =
            (struct path){numbers[merge->paths->paths[path].parent], merge_leaf(merge, path)};
    }
    return chosen;
}

bool tree_lacks_flat_calls(const struct tree *tree, uint32_t caller, uint32_t function)
{
    return counts_of(tree->counts, function)->tally.is_flat &&
           (caller == NO_FUNCTION || strcmp(function_name(tree->functions, caller), ANY_CALLER) != 0);
}

/* A stack of time can spell the same names as a path of counted frames, and still be only a part of it. */
static struct calls path_calls(const struct tree *tree, const struct merge *merge, const struct node *parent,
                               uint32_t path, bool is_count)
{
    uint32_t function = merge_leaf(merge, path);
    if (!is_count && counts_of(tree->counts, function)->is_patched)
        return (struct calls){0};
    return (struct calls){merge_calls(merge, path), merge_is(merge, path, MERGED_COUNTED),
                          parent->calls.partial || function_is_partial(tree->functions, function) ||
                              tree_lacks_flat_calls(tree, parent->function, function)};
}

static const struct node *lay_out(const struct tree *tree, const struct merge *merge, const amount *totals,
                                  struct chosen chosen)
{
    SCOPED_ARENA(scratch);
    bool is_count = names_a_count(tree->metric);
    const struct path *paths = chosen.paths;
    uint32_t *descendants = ARENA_NEW(&scratch, uint32_t, chosen.count);
    for (size_t path = chosen.count - 1; path > 0; path--)
        descendants[paths[path].parent] += descendants[path] + 1;

    /* First each path's distance from its parent, then its place in the whole. */
    uint32_t *place = ARENA_NEW(&scratch, uint32_t, chosen.count),
             *taken = ARENA_NEW(&scratch, uint32_t, chosen.count);
    const uint32_t *order = paths_by_name(&scratch, merge->functions, chosen);
    for (size_t i = 0; i < chosen.count - 1; i++) {
        uint32_t path = order[i];
        place[path] = taken[paths[path].parent] + 1;
        taken[paths[path].parent] += descendants[path] + 1;
    }
    const amount *inlined = trails_are_empty(&merge->inlined)
                                ? NULL
                                : trails_totals(&merge->inlined, &scratch, merge->paths->count);
    const double *variances = sum_variances(&scratch, merge);
    struct node *nodes = arena_alloc(merge->arena, chosen.count * sizeof *nodes);
    for (size_t path = 0; path < chosen.count; path++) {
        uint32_t parent = place[paths[path].parent], merged = chosen.merged[path];
        struct calls calls =
            path ? path_calls(tree, merge, &nodes[parent], merged, is_count) : (struct calls){0};
        place[path] += parent;
        nodes[place[path]] =
            (struct node){.parent = parent,
                          .function = paths[path].frame,
                          .end = place[path] + descendants[path] + 1,
                          .path = merged,
                          .depth = path ? nodes[parent].depth + 1 : 0,
                          .inlined = path && !merge_is(merge, merged, MERGED_OUT_OF_LINE),
                          .self_variance = (float)merge_variance(merge, merged),
                          .total_variance = variances ? (float)variances[merged] : 0,
                          .self = merge_self(merge, merged),
                          .total = totals[merged],
                          .counted_total = calls.known ? totals[merged] - (inlined ? inlined[merged] : 0) : 0,
                          .calls = calls};
    }
    return nodes;
}

static struct tree root_alone(struct tree tree)
{
    static const struct node root = {.function = NO_FUNCTION, .end = 1};
    tree.nodes = &root;
    tree.count = 1;
    return tree;
}

struct tree tree_build(const struct merge *merge, unsigned decimals, size_t wanted_nodes)
{
    SCOPED_ARENA(scratch);
    return tree_build_without(merge, decimals, ARENA_NEW(&scratch, bool, merge->paths->count), wanted_nodes);
}

struct tree tree_build_without(const struct merge *merge, unsigned decimals, const bool *is_hidden,
                               size_t wanted_nodes)
{
    SCOPED_ARENA(scratch);
    struct tree tree = {.functions = merge->functions,
                        .counts = merge->counts,
                        .metric = merge->metric,
                        .decimals = decimals};
    if (!query_budget_has_room(merge->paths->count * SCRATCH_BYTES))
        return root_alone(tree);
    const amount *totals = sum_totals(&scratch, merge, &tree.has_negatives);
    bool is_whole = tree.has_negatives || wanted_nodes >= merge->paths->count;
    unsigned grade =
        is_whole ? 0 : least_grade(totals, is_hidden, merge->paths->count, wanted_nodes, &tree.omitted);
    struct chosen chosen = choose_paths(&scratch, merge, totals, is_hidden, grade);
    size_t variance_bytes = merge->variances->len > 0 ? merge->paths->count * sizeof(double) : 0;
    if (!query_budget_has_room(chosen.count * (sizeof(struct node) + SCRATCH_BYTES) + variance_bytes))
        return root_alone(tree);
    tree.count = chosen.count;
    tree.nodes = lay_out(&tree, merge, totals, chosen);
    return tree;
}

const amount *tree_magnitudes(struct arena *arena, const struct tree *tree)
{
    amount *magnitudes = ARENA_NEW(arena, amount, tree->count);
    for (size_t i = 0; i < tree->count && !tree->has_negatives; i++)
        magnitudes[i] = tree->nodes[i].total;
    for (size_t i = tree->count - 1; i > 0 && tree->has_negatives; i--) {
        magnitudes[i] += ABS(tree->nodes[i].self);
        magnitudes[tree->nodes[i].parent] += magnitudes[i];
    }
    return magnitudes;
}

/* A parent's is at least its child's, and on a tie it has the lower number: it always sorts first. */
static int compare_by_magnitude(const void *left, const void *right, void *context)
{
    const amount *magnitudes = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = amount_descending(magnitudes[a], magnitudes[b]);
    return order ? order : amount_descending(b, a);
}

struct pruned_tree tree_prune(struct arena *arena, const struct tree *tree, size_t max_nodes)
{
    SCOPED_ARENA(scratch);
    const amount *magnitudes = tree_magnitudes(&scratch, tree);
    uint32_t *kept = ARENA_NEW(arena, uint32_t, tree->count);
    size_t visible = 1;
    for (uint32_t i = 1; i < tree->count; i++)
        if (magnitudes[i] != 0)
            kept[visible++] = i;

    size_t count = MIN(visible, max_nodes);
    if (count < visible) {
        qsort_r(kept, visible, sizeof *kept, compare_by_magnitude, (void *)magnitudes);
        qsort(kept, count, sizeof *kept, compare_uint32);
    }
    uint32_t *position = ARENA_NEW(arena, uint32_t, tree->count);
    for (size_t i = 0; i < count; i++)
        position[kept[i]] = i;
    return (struct pruned_tree){count, kept, position, visible - count + tree->omitted};
}
