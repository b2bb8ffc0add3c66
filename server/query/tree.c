#include "query/tree.h"

#include <stdlib.h>

#include "base/text.h"

struct named_function {
    const char *name;
    uint32_t function;
};

/* Every path but the empty one, ordered by the name of its last function. Only the functions are compared,
 * and there are far fewer of them; the paths then take a counting sort. */
static const uint32_t *paths_by_name(struct arena *arena, const struct merge *merge)
{
    size_t count = functions_count(merge->functions);
    struct named_function *sorted = ARENA_NEW(arena, struct named_function, count);
    for (uint32_t i = 0; i < count; i++)
        sorted[i] = (struct named_function){function_name(merge->functions, i), i};
    qsort(sorted, count, sizeof *sorted, text_compare);

    uint32_t *next = ARENA_NEW(arena, uint32_t, count);
    for (uint32_t path = 1; path < merge->paths->count; path++)
        next[merge_leaf(merge, path)]++;
    for (uint32_t i = 0, start = 0; i < count; i++) {
        uint32_t paths = next[sorted[i].function];
        next[sorted[i].function] = start;
        start += paths;
    }
    uint32_t *order = ARENA_NEW(arena, uint32_t, merge->paths->count - 1);
    for (uint32_t path = 1; path < merge->paths->count; path++)
        order[next[merge_leaf(merge, path)]++] = path;
    return order;
}

/* No recursion: parents come before children, so one pass in each direction does the work of a walk. */
struct tree tree_build(const struct merge *merge, unsigned decimals)
{
    SCOPED_ARENA(scratch);
    const struct path *paths = merge->paths->paths;
    size_t count = merge->paths->count;

    uint32_t *descendants = ARENA_NEW(&scratch, uint32_t, count);
    for (size_t path = count - 1; path > 0; path--)
        descendants[paths[path].parent] += descendants[path] + 1;

    /* First each path's distance from its parent, then its place in the whole. */
    uint32_t *place = ARENA_NEW(&scratch, uint32_t, count), *taken = ARENA_NEW(&scratch, uint32_t, count);
    const uint32_t *order = paths_by_name(&scratch, merge);
    for (size_t i = 0; i < count - 1; i++) {
        uint32_t path = order[i];
        place[path] = taken[paths[path].parent] + 1;
        taken[paths[path].parent] += descendants[path] + 1;
    }
    const amount *inlined = trails_totals(&merge->inlined, &scratch, count);
    struct node *nodes = ARENA_NEW(merge->arena, struct node, count);
    for (size_t path = 0; path < count; path++) {
        uint32_t parent = place[paths[path].parent];
        const struct merged_path *sums = merge_sums(merge, path);
        place[path] += parent;
        nodes[place[path]] = (struct node){.parent = parent,
                                           .function = merge_leaf(merge, path),
                                           .end = place[path] + descendants[path] + 1,
                                           .depth = path ? nodes[parent].depth + 1 : 0,
                                           .inlined = path && !sums->out_of_line,
                                           .self = sums->self,
                                           .total = sums->self,
                                           .counted_total = -inlined[path],
                                           .calls = {sums->calls, sums->counted}};
    }
    for (size_t i = count - 1; i > 0; i--) {
        nodes[nodes[i].parent].total += nodes[i].total;
        nodes[i].counted_total = nodes[i].calls.known ? nodes[i].counted_total + nodes[i].total : 0;
    }
    return (struct tree){merge->functions, decimals, count, nodes};
}

const amount *tree_magnitudes(struct arena *arena, const struct tree *tree)
{
    amount *magnitudes = ARENA_NEW(arena, amount, tree->count);
    for (size_t i = tree->count - 1; i > 0; i--) {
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

static int compare_numbers(const void *left, const void *right)
{
    return amount_descending(*(const uint32_t *)right, *(const uint32_t *)left);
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
        qsort(kept, count, sizeof *kept, compare_numbers);
    }
    uint32_t *position = ARENA_NEW(arena, uint32_t, tree->count);
    for (size_t i = 0; i < count; i++)
        position[kept[i]] = i;
    return (struct pruned_tree){count, kept, position, visible - count};
}
