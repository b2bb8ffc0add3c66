#include "compare/latency_shifts.h"

#include <math.h>

#include "base/query_budget.h"

/* On each side. */
#define LEAST_TIMED_CALLS 30

struct timings {
    struct latency_shift shift;
    double *weights, *sums_ns, *logs; /* By slice. */
};

struct latency_shifts {
    struct comparison *comparison;
    GArray *by_function; /* struct timings *, or NULL. */
    size_t tests;
    double middles_ns[LATENCY_BUCKETS], logs[LATENCY_BUCKETS];
};

struct latency_shifts *latency_shifts_create(struct comparison *comparison)
{
    struct latency_shifts *shifts = ARENA_NEW(comparison->arena, struct latency_shifts, 1);
    shifts->comparison = comparison;
    shifts->by_function = arena_array(comparison->arena, sizeof(struct timings *));
    for (unsigned bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
        shifts->middles_ns[bucket] =
            (double)(latency_bucket_start_ns(bucket) + latency_bucket_start_ns(bucket + 1)) / 2;
        shifts->logs[bucket] = log(shifts->middles_ns[bucket]);
    }
    return shifts;
}

static struct timings *timings_of(struct latency_shifts *shifts, uint32_t function)
{
    if (function >= shifts->by_function->len)
        g_array_set_size(shifts->by_function, function + 1);
    struct timings **timings = &g_array_index(shifts->by_function, struct timings *, function);
    if (*timings)
        return *timings;
    struct arena *arena = shifts->comparison->arena;
    size_t count = shifts->comparison->slice_count;
    *timings = ARENA_NEW(arena, struct timings, 1);
    (*timings)->shift.function = function;
    (*timings)->shift.p_value = 1;
    (*timings)->weights = ARENA_NEW(arena, double, count);
    (*timings)->sums_ns = ARENA_NEW(arena, double, count);
    (*timings)->logs = ARENA_NEW(arena, double, count);
    return *timings;
}

static void add_table(struct latency_shifts *shifts, uint32_t slice, const struct stacks *stacks,
                      struct latencies table)
{
    struct merge *merge = shifts->comparison->merge;
    for (size_t row = 0; row < table.count && query_budget_has_room(0); row++) {
        struct timings *timings =
            timings_of(shifts, merge_leaf(merge, merge_path(merge, stacks, table.path[row])));
        struct latency *latency = &timings->shift.sides[shifts->comparison->reading];
        latency->timed += cursor_varint(&table.timed);
        uint64_t max_ns = cursor_varint(&table.max_ns);
        latency->max_ns = MAX(latency->max_ns, max_ns);
        for (size_t i = 0; i < table.bucket_count[row]; i++, table.bucket++) {
            uint64_t weight = cursor_varint(&table.weight);
            latency_add_bucket(latency, *table.bucket, weight);
            timings->weights[slice] += (double)weight;
            timings->sums_ns[slice] += (double)weight * shifts->middles_ns[*table.bucket];
            timings->logs[slice] += (double)weight * shifts->logs[*table.bucket];
        }
    }
}

void latency_shifts_add(struct latency_shifts *shifts, const struct profile *profile)
{
    uint32_t slice = comparison_slice(shifts->comparison, profile);
    for (size_t i = 0; i < profile->series_count; i++)
        add_table(shifts, slice, profile->stacks, profile->series[i].latencies);
}

/* The calls of a patched function that were not timed may be unlike the rest, as far as their number is in
 * doubt. */
static double least_shift(const struct comparison *comparison, uint32_t function)
{
    return comparison->least_change +
           (comparison_is_patched(comparison, function)
                ? NORMAL_QUANTILE * comparison_doubt(comparison, function, function)
                : 0);
}

static double p_value_if_large(struct difference difference, double least)
{
    return fabs(difference_share(difference)) >= least ? difference.p_value : 1;
}

size_t latency_shifts_test(struct latency_shifts *shifts)
{
    const struct comparison *comparison = shifts->comparison;
    const struct sampling exact = {0};
    for (size_t i = 0; i < shifts->by_function->len; i++) {
        struct timings *timings = g_array_index(shifts->by_function, struct timings *, i);
        if (!timings ||
            MIN(timings->shift.sides[BASE].timed, timings->shift.sides[CURRENT].timed) < LEAST_TIMED_CALLS)
            continue;
        struct latency_shift *shift = &timings->shift;
        shift->mean = difference_of_means(comparison, timings->sums_ns, timings->weights, exact);
        /* A long tail hardly moves the geometric mean, and so does not hide a change in it. */
        struct difference typical = difference_of_means(comparison, timings->logs, timings->weights, exact);
        for (enum side side = BASE; side < SIDES; side++)
            typical.rates[side] = exp(typical.rates[side]);
        shift->change = difference_share(shift->mean);
        double least = least_shift(comparison, shift->function);
        shift->p_value = MIN(p_value_if_large(shift->mean, least), p_value_if_large(typical, least));
        shifts->tests += 2;
    }
    return shifts->tests;
}

static int compare_shifts(const void *left, const void *right)
{
    const struct latency_shift *a = *(const struct latency_shift *const *)left,
                               *b = *(const struct latency_shift *const *)right;
    if ((a->change > 0) != (b->change > 0))
        return (b->change > 0) - (a->change > 0);
    /* A caller's change is its callee's, diluted. */
    double a_size = fabs(log1p(a->change)), b_size = fabs(log1p(b->change));
    return (a_size < b_size) - (a_size > b_size);
}

GArray *latency_shifts_list(struct latency_shifts *shifts)
{
    GArray *list = arena_array(shifts->comparison->arena, sizeof(const struct latency_shift *));
    for (size_t i = 0; i < shifts->by_function->len; i++) {
        struct timings *timings = g_array_index(shifts->by_function, struct timings *, i);
        if (timings && (timings->shift.p_value *= (double)MAX(shifts->tests, 1)) < FAMILY_P_VALUE)
            g_array_append_vals(list, &(const struct latency_shift *){&timings->shift}, 1);
    }
    g_array_sort(list, compare_shifts);
    return list;
}
