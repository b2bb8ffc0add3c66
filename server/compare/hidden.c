#include "compare/ranking.h"

/* A caller only passes a change on if its callees account for this much of it. */
#define PASSED_SHARE 0.75

/* What the change in a function's calls' cost adds to the whole, if either is significant. */
static double effect_of(const struct change *change)
{
    if (!change_is_significant(change, MEASURE_COST) && !change_is_significant(change, MEASURE_PER_CALL))
        return 0;
    return change->is_split ? change->from_each_call : difference_size(change->cost);
}

/* By row: the effects of the nearest functions below it that have one. */
static const double *sum_effects_below(const struct changes *changes, struct arena *arena)
{
    const struct comparison *comparison = changes->comparison;
    const struct path_table *paths = comparison->merge->paths;
    double *by_row = ARENA_NEW(arena, double, changes->count),
           *by_path = ARENA_NEW(arena, double, paths->count);
    for (uint32_t path = paths->count - 1; path > 0; path--) {
        uint32_t row = changes->is_outermost[path] ? changes_row_of(changes, path) : NO_ROW;
        if (row != NO_ROW) {
            const struct change *change = &changes->items[row];
            by_row[row] += by_path[path];
            if (effect_of(change) != 0)
                by_path[path] = effect_of(change) *
                                (comparison->totals[BASE][path] + comparison->totals[CURRENT][path]) /
                                (change->cost.rates[BASE] + change->cost.rates[CURRENT]);
        }
        by_path[paths->paths[path].parent] += by_path[path];
    }
    return by_row;
}

/* Whether a change in its own code would be missed by a reader who has been told of the changes in cost. */
static bool hides_self(const struct change *change, bool is_origin)
{
    if (!change_is_significant(change, MEASURE_COST))
        return true;
    double part = growth(change->cost.rates) / growth(change->self.rates);
    return difference_size(change->self) > 0 &&
           (difference_size(change->cost) < 0 || (!is_origin && part < 0.5));
}

void hidden_changes_find(const struct changes *changes, const struct finding *origins, GArray *findings)
{
    SCOPED_ARENA(scratch);
    const double *below = sum_effects_below(changes, &scratch);
    for (size_t row = 0; row < changes->count; row++) {
        const struct change *change = &changes->items[row];
        struct finding finding = {change, change, .is_significant = true, .leads = true};
        bool is_told = change_is_significant(change, MEASURE_COST);
        /* A function that costs less, since it is called less, may still have got slower. */
        if (change_is_significant(change, MEASURE_PER_CALL) &&
            below[row] / change->from_each_call < PASSED_SHARE &&
            (!is_told || (change->from_each_call > 0 && difference_size(change->cost) < 0))) {
            finding.measure = MEASURE_PER_CALL;
            finding.explained = change->from_each_call;
        } else if (change_is_significant(change, MEASURE_SELF) && hides_self(change, origins[row].origin)) {
            finding.measure = MEASURE_SELF;
            finding.explained = difference_size(change->self);
        } else {
            continue;
        }
        g_array_append_val(findings, finding);
    }
}
