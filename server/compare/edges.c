#include "compare/edges.h"

#include <math.h>

#include "base/intern.h"
#include "merge/functions.h"

/* Parts have changed together only if those that stayed behind have no more than this of their cost. */
#define MOST_STAYING_SHARE 0.1

static const bool *find_third_party(struct arena *arena, struct functions *functions)
{
    bool *is_third_party = ARENA_NEW(arena, bool, functions_count(functions));
    for (uint32_t function = 0; function < functions_count(functions); function++)
        is_third_party[function] = function_is_third_party(functions, function);
    return is_third_party;
}

struct edges edges_find(struct arena *arena, const struct changes *changes)
{
    SCOPED_ARENA(scratch);
    const struct comparison *comparison = changes->comparison;
    const struct merge *merge = comparison->merge;
    size_t count = merge->paths->count;
    const double exposures[SIDES] = {comparison_exposure(comparison, BASE),
                                     comparison_exposure(comparison, CURRENT)};
    double *calls[SIDES] = {ARENA_NEW(&scratch, double, count), ARENA_NEW(&scratch, double, count)};
    for (size_t slice = 0; slice < comparison->slice_count; slice++)
        sparse_table_add_slice_to(&comparison->calls, slice, calls[comparison_side_of(comparison, slice)]);

    const bool *is_third_party = find_third_party(arena, merge->functions);
    struct intern_table *numbers = intern_table_create(&scratch);
    GArray *items = arena_array(arena, sizeof(struct edge));
    uint32_t *by_path = ARENA_NEW(arena, uint32_t, count), *own_paths = ARENA_NEW(&scratch, uint32_t, count);
    for (uint32_t path = 1; path < count; path++) {
        uint32_t parent = merge->paths->paths[path].parent;
        own_paths[path] = is_third_party[merge_leaf(merge, path)] ? own_paths[parent] : path;
        const uint32_t key[] = {changes_row_of(changes, own_paths[parent]), changes_row_of(changes, path)};
        if (key[1] == NO_ROW || !changes->is_outermost[path])
            continue;
        by_path[path] = intern(numbers, key, sizeof key);
        if (by_path[path] == items->len)
            g_array_append_vals(items, &(struct edge){.caller = key[0], .callee = key[1]}, 1);
        struct edge *edge = &g_array_index(items, struct edge, by_path[path]);
        for (enum side side = BASE; side < SIDES; side++) {
            edge->costs[side] += comparison->totals[side][path];
            edge->selves[side] += comparison->selves[side][path];
            edge->direct[side] += own_paths[parent] == parent ? comparison->totals[side][path] : 0;
            /* A patched function's calls are under the nearest counted caller, which may be far above. */
            if (calls[side][path] > 0 && !comparison_is_patched(comparison, merge_leaf(merge, path)))
                edge->calls[side] += calls[side][path] / exposures[side];
        }
    }
    return (struct edges){items->len, (const struct edge *)items->data, by_path, is_third_party};
}

void edges_pass_down_tests(const struct edges *edges, struct changes *changes)
{
    for (bool has_passed = true; has_passed;) {
        has_passed = false;
        for (const struct edge *edge = edges->items; edge < edges->items + edges->count; edge++) {
            struct change *callee = &changes->items[edge->callee];
            if (edge->caller == NO_ROW || callee->tests <= 1 || change_is_significant(callee, MEASURE_COST) ||
                !change_is_significant(&changes->items[edge->caller], MEASURE_COST) ||
                (edge->costs[CURRENT] - edge->costs[BASE]) /
                        difference_size(changes->items[edge->caller].cost) <=
                    0.5)
                continue;
            callee->tests = 1;
            has_passed = true;
        }
    }
}

/* Of one function's cost. */
struct parts {
    double staying; /* The cost, in the base, of those that have not gone half its way, by ratio. */
    double largest; /* Of the shares of its change. */
};

static double staying_cost(const struct change *whole, const double costs[SIDES])
{
    return growth(costs) / growth(whole->cost.rates) < 0.5 ? costs[BASE] : 0;
}

static void add_part(struct parts *parts, const struct change *whole, const double costs[SIDES])
{
    parts->staying += staying_cost(whole, costs);
    parts->largest = fmax(parts->largest, (costs[CURRENT] - costs[BASE]) / difference_size(whole->cost));
}

static bool have_changed_together(struct parts parts, double base_cost)
{
    return parts.staying < MOST_STAYING_SHARE * base_cost && parts.largest <= MOST_SINGLE_SHARE;
}

/* By row: the cost, anywhere below it, of the functions whose own code has not changed significantly. They
 * count as one, since each alone may be too small to tell. One that is called more, or less, has a cause of
 * its own, and counts as unchanged. */
static const double (*sum_rest_below(struct arena *arena, const struct changes *changes))[SIDES]
{
    const struct comparison *comparison = changes->comparison;
    const struct path_table *paths = comparison->merge->paths;
    double(*by_row)[SIDES] = arena_calloc(arena, changes->count, sizeof *by_row);
    double(*by_path)[SIDES] = arena_calloc(arena, paths->count, sizeof *by_path);
    for (uint32_t path = paths->count - 1; path > 0; path--) {
        uint32_t row = changes_row_of(changes, path);
        bool is_rest = row == NO_ROW || !change_is_significant(&changes->items[row], MEASURE_SELF);
        bool is_by_calls = row != NO_ROW && change_is_by_calls(&changes->items[row]) &&
                           change_is_significant(&changes->items[row], MEASURE_COST);
        for (enum side side = BASE; side < SIDES; side++) {
            if (row != NO_ROW && changes->is_outermost[path])
                by_row[row][side] += by_path[path][side];
            by_path[paths->paths[path].parent][side] +=
                by_path[path][side] + (is_by_calls ? comparison->selves[BASE][path]
                                       : is_rest   ? comparison->selves[side][path]
                                                   : 0);
        }
    }
    return (const double(*)[SIDES])by_row;
}

/* One that is no suspect has stayed behind only if it surely has. */
static void add_callee(struct parts *parts, const struct changes *changes, const struct edge *edge,
                       bool is_suspect)
{
    const struct change *caller = &changes->items[edge->caller];
    if (is_suspect)
        return add_part(parts, caller, edge->direct);
    double margin = copysign(changes->items[edge->callee].cost.margin, difference_size(caller->cost));
    parts->staying += staying_cost(caller, (double[]){edge->direct[BASE], edge->direct[CURRENT] + margin});
}

const bool *edges_find_spread_below(struct arena *arena, const struct edges *edges,
                                    const struct changes *changes, const bool *is_suspect)
{
    SCOPED_ARENA(scratch);
    struct parts *parts = ARENA_NEW(&scratch, struct parts, changes->count);
    for (const struct edge *edge = edges->items; edge < edges->items + edges->count; edge++)
        if (edge->caller != NO_ROW)
            add_callee(&parts[edge->caller], changes, edge, is_suspect[edge->callee]);
    const double(*rests)[SIDES] = sum_rest_below(&scratch, changes);
    bool *is_spread = ARENA_NEW(arena, bool, changes->count);
    for (size_t row = 0; row < changes->count; row++) {
        const struct change *change = &changes->items[row];
        parts[row].staying += staying_cost(change, rests[row]);
        is_spread[row] =
            have_changed_together(parts[row], change->cost.rates[BASE] - change->self.rates[BASE]);
    }
    return is_spread;
}

const bool *edges_find_spread_above(struct arena *arena, const struct edges *edges,
                                    const struct changes *changes)
{
    SCOPED_ARENA(scratch);
    struct parts *parts = ARENA_NEW(&scratch, struct parts, changes->count);
    for (const struct edge *edge = edges->items; edge < edges->items + edges->count; edge++)
        add_part(&parts[edge->callee], &changes->items[edge->callee], edge->costs);
    bool *is_spread = ARENA_NEW(arena, bool, changes->count);
    for (size_t row = 0; row < changes->count; row++)
        is_spread[row] = have_changed_together(parts[row], changes->items[row].cost.rates[BASE]);
    return is_spread;
}
