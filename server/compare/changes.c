#include "compare/changes.h"

#include <math.h>
#include <string.h>

#include "base/query_budget.h"
#include "compare/changes.h"

/* Of the whole, on one side or the other. Every test makes the others stricter. */
#define LEAST_SHARE 0.001
/* On both sides together. Fewer could never be significant. */
#define LEAST_SAMPLES 12
/* Counts explain a cost if no more of it than this is in inlined or uninstrumented copies. */
#define MOST_UNCOUNTED_SHARE 0.1
/* Nor more than this in slices in which no call began. */
#define MOST_OUTLASTING_SHARE 0.25
/* Of the total. */
#define NEARLY_NONE 0.1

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

static bool is_worth_a_look(const struct comparison *comparison, uint32_t function, const double costs[SIDES])
{
    /* The agent's own cost is not the program's to answer for. */
    return (fabs(costs[BASE]) > LEAST_SHARE * fabs(comparison->totals[BASE][0]) ||
            fabs(costs[CURRENT]) > LEAST_SHARE * fabs(comparison->totals[CURRENT][0])) &&
           strcmp(function_name(comparison->merge->functions, function), AGENT_FUNCTION) != 0;
}

/* A function shares the row of the one that has replaced it. */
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
    bool *is_one_sided = ARENA_NEW(comparison->arena, bool, count);
    for (uint32_t function = 0; function < count; function++)
        is_one_sided[function] = (sums[function][BASE] == 0) != (sums[function][CURRENT] == 0);
    changes->is_one_sided = is_one_sided;
    const uint32_t *successors = renames_find(&scratch, comparison, (const double(*)[SIDES])sums);
    for (uint32_t function = 0; function < count; function++)
        sums[successors[function]][BASE] += successors[function] != function ? sums[function][BASE] : 0;

    GArray *items = arena_array(comparison->arena, sizeof(struct change));
    for (uint32_t function = 0; function < count; function++) {
        bool has_row =
            successors[function] == function && is_worth_a_look(comparison, function, sums[function]) &&
            query_budget_has_room((size_t)items->len * MEASURES * comparison->slice_count * sizeof(double));
        rows[function] = has_row ? items->len : NO_ROW;
        if (has_row)
            g_array_append_vals(items, &(struct change){.function = function, .replaces = NO_FUNCTION}, 1);
    }
    changes->rows = rows;
    changes->count = items->len;
    changes->items = (struct change *)items->data;
    for (uint32_t function = 0; function < count; function++)
        if (successors[function] != function && (rows[function] = rows[successors[function]]) != NO_ROW)
            changes->items[rows[function]].replaces = function;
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
        sparse_table_add_slice_to(&comparison->costs, slice, totals);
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

static const double *sum_by_leaf(const struct changes *changes, const struct sparse_table *table)
{
    SCOPED_ARENA(scratch);
    const struct comparison *comparison = changes->comparison;
    uint32_t *targets = ARENA_NEW(&scratch, uint32_t, comparison->merge->paths->count);
    for (uint32_t path = 0; path < comparison->merge->paths->count; path++)
        targets[path] = changes_row_of(changes, path);
    return sparse_table_gather(table, comparison->arena, targets, changes->count);
}

/* The function that a change is of, on one side. */
static uint32_t function_on(const struct change *change, enum side side)
{
    return side == BASE && change->replaces != NO_FUNCTION ? change->replaces : change->function;
}

/* The calls that were counted, and where there is an estimate those that were not. */
static const double *sum_calls(const struct changes *changes)
{
    SCOPED_ARENA(scratch);
    const struct comparison *comparison = changes->comparison;
    const struct estimates *estimates = comparison->estimates;
    const double *counted = sum_by_leaf(changes, &comparison->calls);
    if (!estimates)
        return counted;
    const double *missed =
                     sparse_table_gather(&estimates->missed_calls, &scratch, changes->rows, changes->count),
                 *other_ns =
                     sparse_table_gather(&estimates->other_cpu_ns, &scratch, changes->rows, changes->count);
    double *calls = ARENA_NEW(comparison->arena, double, changes->count * comparison->slice_count);
    for (size_t i = 0; i < changes->count * comparison->slice_count; i++) {
        enum side side = comparison_side_of(comparison, i % comparison->slice_count);
        const struct count *count = comparison_count(
            comparison, side, function_on(&changes->items[i / comparison->slice_count], side));
        calls[i] = counted[i] + missed[i] + other_ns[i] * count->estimate.calls_per_ns;
    }
    return calls;
}

/* A scope is counted wherever it is, and a patched function wherever it is not inlined. */
static bool is_counted_at(const struct comparison *comparison, enum side side, uint32_t path)
{
    bool is_patched = comparison_count(comparison, side, merge_leaf(comparison->merge, path))->is_patched;
    return merge_is(comparison->merge, path, is_patched ? MERGED_OUT_OF_LINE : MERGED_COUNTED);
}

/* By change: its cost, on both sides together, that its count does not account for. */
static const double *sum_uncounted(const struct changes *changes, struct arena *arena)
{
    const struct comparison *comparison = changes->comparison;
    double *sums = ARENA_NEW(arena, double, changes->count);
    for (uint32_t path = 1; path < comparison->merge->paths->count; path++) {
        uint32_t row = changes->is_outermost[path] ? changes_row_of(changes, path) : NO_ROW;
        for (enum side side = BASE; side < SIDES && row != NO_ROW; side++)
            sums[row] += is_counted_at(comparison, side, path) ? 0 : comparison->totals[side][path];
    }
    return sums;
}

/* The calls are the larger part of a change if, by ratio, they have gone over half its way. An estimate must
 * be clear of that point. */
static bool is_cause_in_doubt(const struct change *change)
{
    return fabs(growth(change->calls) - growth(change->cost.rates) / 2) < NORMAL_QUANTILE * change->doubt;
}

/* Each part is taken at the mean of the other factor, which leaves nothing over. */
static enum cause split(struct change *change)
{
    const double *cost = change->cost.rates, *calls = change->calls;
    double each[SIDES] = {cost[BASE] / calls[BASE], cost[CURRENT] / calls[CURRENT]};
    change->from_calls = (calls[CURRENT] - calls[BASE]) * (each[BASE] + each[CURRENT]) / 2;
    change->from_each_call = (each[CURRENT] - each[BASE]) * (calls[BASE] + calls[CURRENT]) / 2;
    if (is_cause_in_doubt(change))
        return CAUSE_UNKNOWN;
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

/* Counts are far less noisy than samples, so a cost that has gone the way of its calls is as sure as they
 * are. */
static void confirm_by_calls(struct difference *cost, struct difference calls, double least_change)
{
    if (fabs(difference_share(calls)) >= least_change && fabs(difference_size(*cost)) > cost->margin &&
        difference_size(calls) * difference_size(*cost) > 0)
        cost->p_value = fmin(cost->p_value, calls.p_value);
}

static void explain(struct change *change, const struct comparison *comparison, double uncounted)
{
    const double *cost = change->cost.rates, *calls = change->calls;
    change->doubt = comparison_doubt(comparison, function_on(change, BASE), change->function);
    struct difference counts =
        difference_of_estimates(comparison, change->counts, comparison->exposures,
                                (struct sampling){.quantum = 1, .bias = comparison_bias(comparison)},
                                isfinite(change->doubt) ? change->doubt : 0);
    memcpy(change->calls, counts.rates, sizeof change->calls);
    change->is_split = calls[BASE] > 0 && calls[CURRENT] > 0 && isfinite(change->doubt) &&
                       uncounted <= MOST_UNCOUNTED_SHARE * (cost[BASE] + cost[CURRENT]) &&
                       !outlasts_slices(change, comparison);
    if (change->is_split) {
        change->cause = split(change);
        confirm_by_calls(&change->cost, counts, comparison->least_change);
    } else if (cost[BASE] == 0 && calls[BASE] == 0) {
        change->cause = CAUSE_NEW;
    } else if (cost[CURRENT] == 0 && calls[CURRENT] == 0) {
        change->cause = CAUSE_GONE;
    }
}

/* On both sides together; 0 if they are too few to test. */
static double samples_of(const struct change *change, const struct comparison *comparison)
{
    double sum = 0;
    for (size_t slice = 0; slice < comparison->slice_count; slice++)
        sum += fabs(change->costs[slice]);
    return sum >= LEAST_SAMPLES * comparison->sampling.quantum ? sum / comparison->sampling.quantum : 0;
}

/* Half the chance of a false alarm is shared out evenly, and half by cost. So a crowd of small functions does
 * not make it hard to see a change in a large one. */
static void share_out_tests(struct changes *changes)
{
    double all = 0;
    for (size_t row = 0; row < changes->count; row++) {
        double samples = samples_of(&changes->items[row], changes->comparison);
        changes->tests += samples > 0;
        all += samples;
    }
    for (size_t row = 0; row < changes->count; row++) {
        double samples = samples_of(&changes->items[row], changes->comparison);
        changes->items[row].tests = samples > 0 ? 2 / (1 / (double)changes->tests + samples / all) : INFINITY;
    }
}

/* Traffic moves all costs alike, and each test of one would give that noise another chance to pass. So a cost
 * that has only moved with the rest is no surer than the total. */
static void cap_by_total(struct difference *part, const struct difference *total)
{
    const double rest[] = {total->rates[BASE] - part->rates[BASE],
                           total->rates[CURRENT] - part->rates[CURRENT]};
    bool is_nearly_all =
        rest[BASE] < NEARLY_NONE * total->rates[BASE] && rest[CURRENT] < NEARLY_NONE * total->rates[CURRENT];
    if (!difference_has_spike(part) && (is_nearly_all || growth(rest) / growth(part->rates) > 0.5))
        part->p_value = fmax(part->p_value, total->p_value);
}

struct changes changes_find(struct comparison *comparison)
{
    SCOPED_ARENA(scratch);
    struct changes changes = {.comparison = comparison, .is_outermost = find_outermost(comparison)};
    choose_functions(&changes);
    const struct difference total = difference_of_cost(comparison, comparison->wholes);
    const double *costs = sum_costs(&changes), *counts = sum_calls(&changes),
                 *selves = sum_by_leaf(&changes, &comparison->costs),
                 *uncounted = sum_uncounted(&changes, &scratch);
    for (size_t row = 0; row < changes.count; row++) {
        struct change *change = &changes.items[row];
        change->costs = costs + row * comparison->slice_count;
        change->counts = counts + row * comparison->slice_count;
        change->selves = selves + row * comparison->slice_count;
        change->cost = difference_of_cost(comparison, change->costs);
        change->self = difference_of_cost(comparison, change->selves);
        explain(change, comparison, uncounted[row]);
        cap_by_total(&change->cost, &total);
        cap_by_total(&change->self, &total);
        change->per_call = change->is_split
                               ? difference_per(comparison, change->costs, change->counts, change->doubt)
                               : (struct difference){.p_value = 1};
    }
    share_out_tests(&changes);
    return changes;
}

double change_p_value(const struct change *change, enum measure measure)
{
    /* The other two measures are one family. fmin passes over the NaN of 0 times infinity. */
    return fmin(change->measures[measure].p_value * change->tests * (measure == MEASURE_COST ? 1 : 2), 1);
}

bool change_is_significant(const struct change *change, enum measure measure)
{
    return change->measures[measure].is_large && change_p_value(change, measure) < FAMILY_P_VALUE;
}
