#include "compare/verdict.h"

/* Work has only moved if something else fell by this much of it, and that is no noise at this. */
#define MOVED_SHARE 0.6
#define MOVED_P_VALUE 0.05

struct gate_test {
    const struct changes *changes;
    const struct comparison *comparison;
    double limit;
    const double (*replaced)[SIDES]; /* See sum_replaced. */
};

double gate_rise(const struct difference *difference)
{
    double mean = difference_share(*difference);
    return difference_has_spike(difference) && difference->spike.side == CURRENT
               ? fmax(mean, difference->spike.rate / difference->rates[BASE] - 1)
               : mean;
}

static uint32_t parent_of(const struct merge *merge, uint32_t path)
{
    return merge->paths->paths[path].parent;
}

static bool is_one_sided(const struct changes *changes, uint32_t path)
{
    return path && changes->is_one_sided[merge_leaf(changes->comparison->merge, path)];
}

/* The root has the place after the functions'. */
static uint32_t place_of(const struct merge *merge, uint32_t path)
{
    return path ? merge_leaf(merge, path) : functions_count(merge->functions);
}

/* By the place of a function that both sides have: the cost of its callees that only one side has. */
static const double (*sum_replaced(struct arena *arena, const struct changes *changes))[SIDES]
{
    const struct merge *merge = changes->comparison->merge;
    double(*sums)[SIDES] = arena_calloc(arena, place_of(merge, 0) + 1, sizeof *sums);
    for (uint32_t path = 1; path < merge->paths->count; path++)
        if (is_one_sided(changes, path) && !is_one_sided(changes, parent_of(merge, path)))
            for (enum side side = BASE; side < SIDES; side++)
                sums[place_of(merge, parent_of(merge, path))][side] +=
                    changes->comparison->totals[side][path];
    return (const double(*)[SIDES])sums;
}

static bool makes_up_for(struct difference other, double rise)
{
    return difference_size(other) <= -MOVED_SHARE * rise && other.p_value < MOVED_P_VALUE;
}

static bool rest_makes_up_for(const struct comparison *comparison, const double *whole, const double *part,
                              double rise)
{
    SCOPED_ARENA(scratch);
    double *rest = ARENA_NEW(&scratch, double, comparison->slice_count);
    for (size_t slice = 0; slice < comparison->slice_count; slice++)
        rest[slice] = whole[slice] - part[slice];
    return makes_up_for(difference_of_cost(comparison, rest), rise);
}

/* Whether a new function does work that was there before, as when code is merged, or no longer inlined. */
static bool has_taken_over(const struct gate_test *test, const struct finding *finding)
{
    const struct changes *changes = test->changes;
    const struct merge *merge = test->comparison->merge;
    if (!changes->is_one_sided[finding->change->function])
        return false;
    uint32_t path = finding->path;
    while (is_one_sided(changes, path))
        path = parent_of(merge, path);
    const double rise = difference_size(finding->change->cost),
                 *replaced = test->replaced[place_of(merge, path)];
    if (replaced[BASE] > 0 &&
        replaced[CURRENT] - replaced[BASE] < fmax(rise / 2, test->limit * replaced[BASE]))
        return true;
    const struct change *caller =
        changes_row_of(changes, path) == NO_ROW ? NULL : &changes->items[changes_row_of(changes, path)];
    return (caller && makes_up_for(caller->self, rise)) ||
           rest_makes_up_for(test->comparison, caller ? caller->costs : test->comparison->wholes,
                             finding->change->costs, rise);
}

static bool is_over(const struct gate_test *test, const struct change *change, enum measure measure)
{
    return change_is_significant(change, measure) && gate_rise(&change->measures[measure]) > test->limit;
}

/* Fewer and larger calls that cost less in all are a gain. But per second they may be fewer for being slower.
 */
static bool is_slower(const struct gate_test *test, const struct change *change)
{
    bool costs_less = change_is_significant(change, MEASURE_COST) && difference_size(change->cost) < 0;
    return is_over(test, change, MEASURE_PER_CALL) &&
           (!costs_less || test->comparison->basis == BASIS_PROCESS_SECOND);
}

bool gate_fails(const struct changes *changes, const struct finding *findings, size_t count, double limit,
                bool *is_answered)
{
    SCOPED_ARENA(scratch);
    const struct gate_test test = {changes, changes->comparison, limit, sum_replaced(&scratch, changes)};
    for (const struct finding *finding = findings; finding < findings + count; finding++) {
        const struct change *change = finding->change;
        bool *is_harmless = &is_answered[change - changes->items];
        if (!finding->leads || has_taken_over(&test, finding)) {
            *is_harmless = true;
            continue;
        }
        if (is_over(&test, change, MEASURE_COST) || is_slower(&test, change))
            return true;
        /* A callee that is now inlined moves its work there. */
        if (is_over(&test, change, MEASURE_SELF) &&
            !rest_makes_up_for(test.comparison, change->costs, change->selves, difference_size(change->self)))
            return true;
    }
    return false;
}
