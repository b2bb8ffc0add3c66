#include "compare/comparison.h"

#include <math.h>
#include <string.h>

#include "base/query_budget.h"
#include "base/sort.h"
#include "profile/units.h"

/* Hosts differ a little in speed, and traffic can wander slowly. This is a part of the least change. */
#define SIDE_BIAS 0.3
#define MANY_STACKS 40
#define LEAST_PERIOD 10000
#define USUAL_PERIOD_NS 1e7

const char *const side_names[SIDES] = {"base", "current selection"};

/* 0 where it is counted as the uploads are read. A step of time has its share of the runs. */
static double known_exposure(const struct slices *slices, size_t slice, enum basis basis)
{
    double process_ns = (double)g_array_index(slices->extents, struct extent, slice).process_ns;
    if (basis != BASIS_RUN)
        return basis == BASIS_PROCESS_SECOND ? process_ns / NS_PER_S : 0;
    return slices->runs ? slices->run_counts[slice]
                        : (double)slices->run_count * process_ns / (double)slices->whole.process_ns;
}

bool sides_are_two_files(const struct slices sides[SIDES])
{
    for (enum side side = BASE; side < SIDES; side++) {
        const struct extent *whole = &sides[side].whole;
        if (whole->uploads != 1 || whole->health[HEALTH_CPU_SAMPLES] || whole->health[HEALTH_RUNS_BEGUN])
            return false;
    }
    return true;
}

struct comparison *comparison_create(struct merge *merge, const struct slices sides[SIDES], enum basis basis,
                                     bool is_gauge)
{
    struct arena *arena = merge->arena;
    size_t first = sides[BASE].extents->len, count = first + sides[CURRENT].extents->len;
    struct comparison *comparison = ARENA_NEW(arena, struct comparison, 1);
    *comparison = (struct comparison){.arena = arena,
                                      .merge = merge,
                                      .sides = {sides[BASE], sides[CURRENT]},
                                      .slice_count = count,
                                      .is_gauge = is_gauge,
                                      .basis = basis,
                                      .least_change = USUAL_LEAST_CHANGE,
                                      .per = NO_FUNCTION,
                                      .exposures = ARENA_NEW(arena, double, count),
                                      .costs = sparse_table_create(arena, count),
                                      .calls = sparse_table_create(arena, count),
                                      .least_value = INFINITY};
    for (size_t slice = 0; slice < count; slice++)
        comparison->exposures[slice] = slice < first ? known_exposure(&sides[BASE], slice, basis)
                                                     : known_exposure(&sides[CURRENT], slice - first, basis);
    return comparison;
}

bool comparison_needs_uploads(const struct comparison *comparison)
{
    return comparison->basis != BASIS_PROCESS_SECOND ||
           comparison->sides[comparison->reading].has_other_calls;
}

uint32_t comparison_slice(const struct comparison *comparison, const struct profile *profile)
{
    return (comparison->reading == BASE ? 0 : comparison->sides[BASE].extents->len) +
           slices_find(&comparison->sides[comparison->reading], profile);
}

static void add_metric(struct comparison *comparison, struct sparse_table *table, uint32_t slice,
                       const struct stacks *stacks, const struct metric *metric, double weight)
{
    double scale = 1 / (double)amount_power_of_ten(metric->decimals);
    for (size_t i = 0; i < metric->count && query_budget_has_room(0); i++) {
        double value = (double)metric->value[i] * scale;
        sparse_table_add(table, merge_path(comparison->merge, stacks, metric->path[i]), slice,
                         value * weight);
        if (table == &comparison->costs && value > 0)
            comparison->least_value = MIN(comparison->least_value, value);
    }
    if (table == &comparison->costs && metric->has_variance && metric->total_variance > 0) {
        comparison->variance += metric->total_variance;
        comparison->estimate += (double)metric->total * scale;
    }
}

void comparison_add_profile(void *context, const struct profile *profile)
{
    struct comparison *comparison = context;
    uint32_t slice = comparison_slice(comparison, profile);
    double weight = comparison->basis == BASIS_PROCESS ? (double)profile->duration_ns / NS_PER_S : 1;
    bool has_metric = false;
    for (const struct series *series = profile->series; series < profile->series + profile->series_count;
         series++) {
        const struct metric *metric = series_find_metric(series, comparison->merge->metric),
                            *calls = series_find_metric(series, "calls");
        if (metric)
            add_metric(comparison, &comparison->costs, slice, profile->stacks, metric, weight);
        if (calls)
            add_metric(comparison, &comparison->calls, slice, profile->stacks, calls, 1);
        has_metric |= metric != NULL;
    }
    if (comparison->estimates)
        estimates_add_profile(comparison->estimates, comparison->reading, slice, profile);
    if (has_metric && (comparison->basis == BASIS_PROCESS || comparison->basis == BASIS_UPLOAD))
        comparison->exposures[slice] += weight;
    comparison->lacks_spans |= has_metric && profile_extent(profile).process_ns == 0;
}

double comparison_bias(const struct comparison *comparison)
{
    if (comparison->has_unlike_runs)
        return M_SQRT2 * ASSUMED_NOISE;
    return comparison_is_in_time(comparison) ? SIDE_BIAS * comparison->least_change : 0;
}

double comparison_sum(const struct comparison *comparison, const double *by_slice, enum side side)
{
    double sum = 0;
    for (size_t slice = 0; slice < comparison->slice_count; slice++)
        sum += comparison_side_of(comparison, slice) == side ? by_slice[slice] : 0;
    return sum;
}

double comparison_doubt(const struct comparison *comparison, uint32_t base_function, uint32_t function)
{
    if (comparison->estimates)
        return estimates_doubt(comparison->estimates, (uint32_t[]){base_function, function});
    return function_is_partial(comparison->merge->functions, function) ? INFINITY : 0;
}

bool comparison_set_per(struct comparison *comparison, uint32_t function, GError **error)
{
    const struct merge *merge = comparison->merge;
    const char *name = function_display_name(merge->functions, function);
    if (function_is_partial(merge->functions, function))
        return FAIL(error, FAILURE_PARAMETER,
                    "per: the calls of %s are partial, since it went uncounted for some of the time; "
                    "count it exactly on both sides with --count, or choose another function",
                    name);
    uint32_t *targets = ARENA_NEW(comparison->arena, uint32_t, merge->paths->count);
    for (uint32_t path = 0; path < merge->paths->count; path++)
        targets[path] = merge_leaf(merge, path) == function ? 0 : NO_ROW;
    memcpy(comparison->exposures, sparse_table_gather(&comparison->calls, comparison->arena, targets, 1),
           comparison->slice_count * sizeof *comparison->exposures);
    comparison->basis = BASIS_CALL;
    comparison->per = function;

    for (enum side side = BASE; side < SIDES; side++)
        if (comparison->sides[side].whole.uploads > 0 && comparison_exposure(comparison, side) == 0)
            return FAIL(error, FAILURE_PARAMETER,
                        "per: the %s counts no calls of %s; give emberline run or attach --count "
                        "with its name, or put EMBER_SCOPE(\"NAME\") in it and use per=NAME",
                        side_names[side], name);
    return true;
}

static void sum_side(struct comparison *comparison, enum side side)
{
    const struct path_table *paths = comparison->merge->paths;
    double *selves = ARENA_NEW(comparison->arena, double, paths->count);
    double *totals = ARENA_NEW(comparison->arena, double, paths->count),
           exposure = comparison_exposure(comparison, side);
    for (size_t slice = 0; slice < comparison->slice_count && exposure > 0; slice++)
        if (comparison_side_of(comparison, slice) == side)
            sparse_table_add_slice_to(&comparison->costs, slice, selves);
    for (uint32_t path = paths->count - 1; path > 0 && exposure > 0; path--) {
        selves[path] /= exposure;
        totals[path] += selves[path];
        totals[paths->paths[path].parent] += totals[path];
    }
    comparison->selves[side] = selves;
    comparison->totals[side] = totals;
}

static double sum_of(const struct comparison *comparison, enum side side)
{
    return comparison->totals[side][0] * comparison_exposure(comparison, side);
}

/* Of a file's many stacks, a quarter at least were seen only once. With few, it can only be told that huge
 * values are more likely nanoseconds or cycles than samples. 0 if they may be samples. */
static double lower_quartile(const struct comparison *comparison)
{
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(double));
    for (enum side side = BASE; side < SIDES; side++)
        for (uint32_t path = 1; path < comparison->merge->paths->count; path++)
            if (comparison->selves[side][path] > 0)
                g_array_append_val(values, comparison->selves[side][path]);
    g_array_sort(values, compare_double);
    double quartile = values->len ? g_array_index(values, double, values->len / 4) : 0;
    if (values->len < MANY_STACKS)
        return quartile < NS_PER_MS ? 0 : fmin(quartile, USUAL_PERIOD_NS);
    return quartile < LEAST_PERIOD ? 0 : quartile;
}

/* Agents say how many CPU samples they took, and how heavy those of the heap were. Otherwise it is the least
 * value, if that could be one sample's. */
static double find_quantum(const struct comparison *comparison, const char *unit)
{
    amount samples = comparison->sides[BASE].whole.health[HEALTH_CPU_SAMPLES] +
                     comparison->sides[CURRENT].whole.health[HEALTH_CPU_SAMPLES];
    if (samples > 0 && strcmp(comparison->merge->metric, "cpu") == 0)
        return (sum_of(comparison, BASE) + sum_of(comparison, CURRENT)) / (double)samples;
    if (comparison->variance > 0)
        return comparison->variance / comparison->estimate;
    double usual = strcmp(unit, "ns") == 0 ? USUAL_PERIOD_NS : strcmp(unit, "bytes") == 0 ? 512.0 * 1024 : 1;
    double quantum = MIN(comparison->least_value, usual);
    return sides_are_two_files(comparison->sides) && comparison->basis == BASIS_UPLOAD
               ? MAX(quantum, lower_quartile(comparison))
               : quantum;
}

static struct sampling find_sampling(const struct comparison *comparison, const char *unit)
{
    struct sampling sampling = {.quantum = find_quantum(comparison, unit),
                                .is_only_noise = sides_are_two_files(comparison->sides)};
    /* Samples of time share out a total that comes from a clock. */
    if (strcmp(unit, "ns") == 0 && !sampling.is_only_noise)
        sampling.whole = MAX(comparison->totals[BASE][0], comparison->totals[CURRENT][0]);
    if (!comparison->is_gauge || !names_an_estimate(comparison->merge->metric))
        return sampling;

    sampling.shares_samples = comparison->same_labels && !sampling.is_only_noise;
    for (enum side side = BASE; side < SIDES; side++) {
        const struct extent *whole = &comparison->sides[side].whole;
        double span_ns = (double)(whole->until_ms - whole->from_ms) * NS_PER_MS;
        sampling.processes[side] = fmax((double)whole->process_ns / span_ns, 1);
    }
    sampling.shares_samples &= !comparison->sides[CURRENT].whole.health[HEALTH_RUNS_BEGUN];
    return sampling;
}

void comparison_finish(struct comparison *comparison, const char *unit)
{
    for (enum side side = BASE; side < SIDES; side++)
        sum_side(comparison, side);
    SCOPED_ARENA(scratch);
    const uint32_t *zeros = ARENA_NEW(&scratch, uint32_t, comparison->merge->paths->count);
    comparison->wholes = sparse_table_gather(&comparison->costs, comparison->arena, zeros, 1);
    if (comparison_is_in_time(comparison))
        comparison->pairs =
            slices_pair(comparison->arena, &comparison->sides[BASE], &comparison->sides[CURRENT]);
    comparison->sampling = find_sampling(comparison, unit);
}
