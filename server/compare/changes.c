#include "compare/changes.h"

#include <math.h>
#include <string.h>

#include "base/allowance.h"

/* Of the whole, on one side or the other. Every test makes the others stricter. */
#define LEAST_SHARE 0.001
/* On both sides together. Fewer could never be significant. */
#define LEAST_SAMPLES 12
/* Counts explain a cost if no more of it than this is in inlined or uninstrumented copies. */
#define MOST_UNCOUNTED_SHARE 0.1
/* Nor more than this in slices in which no call began. */
#define MOST_OUTLASTING_SHARE 0.25

static const bool *find_outermost(const struct comparison *comparison)
{
    SCOPED_ARENA(scratch);
    const struct merge *merge = comparison->merge;
    bool *is_outermost = ARENA_NEW(comparison->arena, bool, merge->paths->count);
    uint32_t *first_child = ARENA_NEW(&scratch, uint32_t, merge->paths->count),
             *next_sibling = ARENA_NEW(&scratch, uint32_t, merge->paths->count),
             *running = ARENA_NEW(&scratch, uint32_t, functions_count(merge->functions));
    for (uint32_t path = 1; path < merge->paths->count; path++) {
        next_sibling[path] = first_child[merge->paths->paths[path].parent];
        first_child[merge->paths->paths[path].parent] = path;
    }
    for (uint32_t path = first_child[0]; path;) {
        is_outermost[path] = running[merge_leaf(merge, path)]++ == 0;
        uint32_t next = first_child[path];
        for (; !next && path; path = merge->paths->paths[path].parent) {
            running[merge_leaf(merge, path)]--;
            next = next_sibling[path];
        }
        path = next;
    }
    return is_outermost;
}

static void choose_functions(struct changes *changes)
{
    SCOPED_ARENA(scratch);
    const struct comparison *comparison = changes->comparison;
    const struct merge *merge = comparison->merge;
    uint32_t count = functions_count(merge->functions), *rows = ARENA_NEW(comparison->arena, uint32_t, count);
    double(*sums)[SIDES] = arena_calloc(&scratch, count, sizeof *sums);
    for (uint32_t path = 1; path < merge->paths->count; path++)
        for (enum side side = BASE; side < SIDES && changes->is_outermost[path]; side++)
            sums[merge_leaf(merge, path)][side] += comparison->totals[side][path];

    GArray *items = arena_array(comparison->arena, sizeof(struct change));
    for (uint32_t function = 0; function < count; function++) {
        bool is_worth = false;
        for (enum side side = BASE; side < SIDES; side++)
            is_worth |= fabs(sums[function][side]) > LEAST_SHARE * fabs(comparison->totals[side][0]);
        /* The agent's own cost is not the program's to answer for. */
        is_worth &= strcmp(function_name(merge->functions, function), "[emberline]") != 0;
        /* Each gets a row of costs and one of calls. */
        is_worth &= allowance_has_room(items->len * 2 * comparison->slice_count * sizeof(double));
        rows[function] = is_worth ? items->len : NO_ROW;
        if (is_worth)
            g_array_append_vals(items, &(struct change){.function = function}, 1);
    }
    changes->rows = rows;
    changes->count = items->len;
    changes->items = (struct change *)items->data;
}

/* A row of slices for each of the changes. */
static const double *sum_costs(const struct changes *changes)
{
    SCOPED_ARENA(scratch);
    const struct comparison *comparison = changes->comparison;
    const struct path_table *paths = comparison->merge->paths;
    double *table = ARENA_NEW(comparison->arena, double, changes->count * comparison->slice_count);
    double *totals = ARENA_NEW(&scratch, double, paths->count);
    for (size_t slice = 0; slice < comparison->slice_count; slice++) {
        ledger_add_slice_to(&comparison->costs, slice, totals);
        for (uint32_t path = paths->count - 1; path > 0; path--) {
            if (totals[path] == 0)
                continue;
            if (changes->is_outermost[path] && changes_row_of(changes, path) != NO_ROW)
                table[changes_row_of(changes, path) * comparison->slice_count + slice] += totals[path];
            totals[paths->paths[path].parent] += totals[path];
            totals[path] = 0;
        }
    }
    return table;
}

static const double *sum_calls(const struct changes *changes)
{
    SCOPED_ARENA(scratch);
    const struct comparison *comparison = changes->comparison;
    uint32_t *targets = ARENA_NEW(&scratch, uint32_t, comparison->merge->paths->count);
    for (uint32_t path = 0; path < comparison->merge->paths->count; path++)
        targets[path] = changes_row_of(changes, path);
    return ledger_gather(&comparison->calls, comparison->arena, targets, changes->count);
}

/* By change: its cost, on both sides together, on paths that count no calls of it. A scope is counted
 * wherever it is. */
static const double *sum_uncounted(const struct changes *changes, struct arena *arena)
{
    const struct comparison *comparison = changes->comparison;
    double *sums = ARENA_NEW(arena, double, changes->count);
    for (uint32_t path = 1; path < comparison->merge->paths->count; path++)
        if (changes->is_outermost[path] && changes_row_of(changes, path) != NO_ROW &&
            !merge_is(comparison->merge, path, MERGED_COUNTED))
            sums[changes_row_of(changes, path)] +=
                comparison->totals[BASE][path] + comparison->totals[CURRENT][path];
    return sums;
}

/* Each part is taken at the mean of the other factor, which leaves nothing over. */
static enum cause split(struct change *change)
{
    const double *cost = change->cost.rates, *calls = change->calls;
    double each[SIDES] = {cost[BASE] / calls[BASE], cost[CURRENT] / calls[CURRENT]};
    change->from_calls = (calls[CURRENT] - calls[BASE]) * (each[BASE] + each[CURRENT]) / 2;
    change->from_each_call = (each[CURRENT] - each[BASE]) * (calls[BASE] + calls[CURRENT]) / 2;
    if (difference_size(change->cost) > 0)
        return change->from_calls > change->from_each_call ? CAUSE_MORE_CALLS : CAUSE_SLOWER;
    return change->from_calls < change->from_each_call ? CAUSE_FEWER_CALLS : CAUSE_FASTER;
}

/* A call is counted as it begins, so the count of one that runs on through many slices, as a thread's first
 * does, is no rate. */
static bool outlasts_slices(const struct change *change, const struct comparison *comparison)
{
    double all[SIDES] = {0}, without_calls[SIDES] = {0};
    for (size_t slice = 0; slice < comparison->slice_count; slice++) {
        enum side side = comparison_side_of(comparison, slice);
        all[side] += change->costs[slice];
        without_calls[side] += change->counts[slice] > 0 ? 0 : change->costs[slice];
    }
    return without_calls[BASE] > MOST_OUTLASTING_SHARE * all[BASE] ||
           without_calls[CURRENT] > MOST_OUTLASTING_SHARE * all[CURRENT];
}

static void explain(struct change *change, const struct comparison *comparison, double uncounted)
{
    struct difference calls = comparison_test(comparison, change->counts, comparison->exposures, 0, 0);
    const double *cost = change->cost.rates;
    memcpy(change->calls, calls.rates, sizeof change->calls);
    change->is_counted = calls.rates[BASE] > 0 || calls.rates[CURRENT] > 0;
    change->is_split = calls.rates[BASE] > 0 && calls.rates[CURRENT] > 0 &&
                       !function_is_partial(comparison->merge->functions, change->function) &&
                       uncounted <= MOST_UNCOUNTED_SHARE * (cost[BASE] + cost[CURRENT]) &&
                       !outlasts_slices(change, comparison);
    if (change->is_split)
        change->cause = split(change);
    else if (cost[BASE] == 0 && calls.rates[BASE] == 0)
        change->cause = CAUSE_NEW;
    else if (cost[CURRENT] == 0 && calls.rates[CURRENT] == 0)
        change->cause = CAUSE_GONE;
}

struct changes changes_find(struct comparison *comparison)
{
    SCOPED_ARENA(scratch);
    struct changes changes = {.comparison = comparison, .is_outermost = find_outermost(comparison)};
    choose_functions(&changes);
    const double *costs = sum_costs(&changes), *counts = sum_calls(&changes),
                 *uncounted = sum_uncounted(&changes, &scratch);
    for (size_t row = 0; row < changes.count; row++) {
        struct change *change = &changes.items[row];
        change->costs = costs + row * comparison->slice_count;
        change->counts = counts + row * comparison->slice_count;
        change->cost = comparison_test_cost(comparison, change->costs);
        explain(change, comparison, uncounted[row]);

        double sum = 0;
        for (size_t slice = 0; slice < comparison->slice_count; slice++)
            sum += fabs(change->costs[slice]);
        if (sum >= LEAST_SAMPLES * comparison->quantum)
            changes.tests++;
        else
            change->cost.p_value = 1;
    }
    return changes;
}
