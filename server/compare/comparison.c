#include "compare/comparison.h"

#include <math.h>
#include <string.h>

#include "base/allowance.h"

/* With fewer, even a function that doubled would seldom show. */
#define LEAST_SAMPLES 100

static const char *const side_names[SIDES] = {"base", "current selection"};

static const struct extent *extent_of(const struct comparison *comparison, size_t slice)
{
    enum side side = comparison_side_of(comparison, slice);
    size_t first = side == BASE ? 0 : comparison->sides[BASE].extents->len;
    return &g_array_index(comparison->sides[side].extents, struct extent, slice - first);
}

struct comparison *comparison_create(struct merge *merge, const struct slices sides[SIDES], bool is_gauge)
{
    struct arena *arena = merge->arena;
    size_t count = sides[BASE].extents->len + sides[CURRENT].extents->len;
    bool has_spans = true;
    for (enum side side = BASE; side < SIDES; side++)
        has_spans &= sides[side].whole.process_ns > 0 || sides[side].whole.uploads == 0;

    struct comparison *comparison = ARENA_NEW(arena, struct comparison, 1);
    *comparison = (struct comparison){.arena = arena,
                                      .merge = merge,
                                      .sides = {sides[BASE], sides[CURRENT]},
                                      .slice_count = count,
                                      .basis = !has_spans ? BASIS_UPLOAD
                                               : is_gauge ? BASIS_PROCESS
                                                          : BASIS_PROCESS_SECOND,
                                      .per = NO_FUNCTION,
                                      .exposures = ARENA_NEW(arena, double, count),
                                      .costs = ledger_create(arena, count),
                                      .calls = ledger_create(arena, count),
                                      .least_value = INFINITY};
    for (size_t slice = 0; slice < count && comparison->basis == BASIS_PROCESS_SECOND; slice++)
        comparison->exposures[slice] = (double)extent_of(comparison, slice)->process_ns / NS_PER_S;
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

static void add_metric(struct comparison *comparison, struct ledger *ledger, uint32_t slice,
                       const struct stacks *stacks, const struct metric *metric, double weight)
{
    weight /= (double)amount_power_of_ten(metric->decimals);
    for (size_t i = 0; i < metric->count && allowance_has_room(0); i++) {
        double value = (double)metric->value[i] * weight;
        ledger_add(ledger, merge_path(comparison->merge, stacks, metric->path[i]), slice, value);
        if (ledger == &comparison->costs && value > 0)
            comparison->least_value = MIN(comparison->least_value, value);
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
    if (has_metric && comparison->basis != BASIS_PROCESS_SECOND)
        comparison->exposures[slice] += weight;
    comparison->lacks_spans |= has_metric && profile_extent(profile).process_ns == 0;
}

double comparison_exposure(const struct comparison *comparison, enum side side)
{
    double sum = 0;
    for (size_t slice = 0; slice < comparison->slice_count; slice++)
        sum += comparison_side_of(comparison, slice) == side ? comparison->exposures[slice] : 0;
    return sum;
}

bool comparison_set_per(struct comparison *comparison, uint32_t function, GError **error)
{
    const struct merge *merge = comparison->merge;
    const char *name = function_short_name(merge->functions, function);
    if (function_is_partial(merge->functions, function))
        return FAIL(
            error, FAILURE_PARAMETER,
            "per: the calls of %s are partial, since the agent stopped counting it to keep to its budget; "
            "choose a function that is called less often, or put an EMBER_SCOPE in this one",
            name);
    uint32_t *targets = ARENA_NEW(comparison->arena, uint32_t, merge->paths->count);
    for (uint32_t path = 0; path < merge->paths->count; path++)
        targets[path] = merge_leaf(merge, path) == function ? 0 : NO_ROW;
    memcpy(comparison->exposures, ledger_gather(&comparison->calls, comparison->arena, targets, 1),
           comparison->slice_count * sizeof *comparison->exposures);
    comparison->basis = BASIS_CALL;
    comparison->per = function;

    for (enum side side = BASE; side < SIDES; side++)
        if (comparison->sides[side].whole.uploads > 0 && comparison_exposure(comparison, side) == 0)
            return FAIL(error, FAILURE_PARAMETER,
                        "per: the %s counts no calls of %s; put EMBER_SCOPE(\"NAME\") in it and use "
                        "per=NAME, or build "
                        "with -finstrument-functions",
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
            ledger_add_slice_to(&comparison->costs, slice, selves);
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

/* Agents say how many CPU samples they took. Otherwise it is the least value, if that could be one sample's.
 */
static double find_quantum(const struct comparison *comparison, const char *unit)
{
    amount samples = comparison->sides[BASE].whole.health[HEALTH_CPU_SAMPLES] +
                     comparison->sides[CURRENT].whole.health[HEALTH_CPU_SAMPLES];
    if (samples > 0 && strcmp(comparison->merge->metric, "cpu") == 0)
        return (sum_of(comparison, BASE) + sum_of(comparison, CURRENT)) / (double)samples;
    double usual = strcmp(unit, "ns") == 0 ? 10.0 * NS_PER_MS : strcmp(unit, "bytes") == 0 ? 512.0 * 1024 : 1;
    return MIN(comparison->least_value, usual);
}

void comparison_finish(struct comparison *comparison, const char *unit)
{
    for (enum side side = BASE; side < SIDES; side++)
        sum_side(comparison, side);
    comparison->quantum = find_quantum(comparison, unit);
}

const char *comparison_shortage(const struct comparison *comparison)
{
    for (enum side side = BASE; side < SIDES; side++) {
        size_t slices = 0;
        for (size_t slice = 0; slice < comparison->slice_count; slice++)
            slices += comparison_side_of(comparison, slice) == side && comparison->exposures[slice] > 0;
        if (slices == 0 && !comparison->sides[side].has_others)
            return arena_printf(comparison->arena, "The %s has no data.", side_names[side]);
        if (comparison->totals[side][0] == 0)
            return arena_printf(comparison->arena, "The %s has no %s.", side_names[side],
                                comparison->merge->metric);
        if (slices < LEAST_SLICES)
            return arena_printf(
                comparison->arena,
                "There is too little data to tell change from noise: the %s has %zu of the %d "
                "intervals that it takes. Choose a longer range, or a shorter EMBERLINE_INTERVAL.",
                side_names[side], slices, LEAST_SLICES);
    }
    if (comparison->lacks_spans && comparison->basis == BASIS_PROCESS_SECOND)
        return "Some uploads have no span, so these rates per second are too high. Leave them out, or send "
               "them "
               "with one.";
    double samples = (sum_of(comparison, BASE) + sum_of(comparison, CURRENT)) / comparison->quantum;
    return samples >= LEAST_SAMPLES
               ? NULL
               : arena_printf(
                     comparison->arena,
                     "There is too little data to tell change from noise: about %.0f samples, where it "
                     "takes %d. Choose a longer range.",
                     samples > 0 ? samples : 0, LEAST_SAMPLES);
}

struct difference comparison_test(const struct comparison *comparison, const double *amounts,
                                  const double *exposures, double whole, double quantum)
{
    size_t first = comparison->sides[BASE].extents->len;
    struct rate base = rate_estimate(amounts, exposures, first),
                current = rate_estimate(amounts + first, exposures + first, comparison->slice_count - first);
    return (struct difference){
        {base.value, current.value},
        rates_p_value(base, current, rates_sampling_variance(base, current, whole, quantum))};
}

struct difference comparison_test_cost(const struct comparison *comparison, const double *costs)
{
    return comparison_test(comparison, costs, comparison->exposures,
                           MAX(comparison->totals[BASE][0], comparison->totals[CURRENT][0]),
                           comparison->quantum);
}

double difference_share(struct difference difference)
{
    return difference_size(difference) == 0 ? 0 : difference_size(difference) / fabs(difference.rates[BASE]);
}
