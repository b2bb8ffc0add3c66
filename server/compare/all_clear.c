#include "compare/all_clear.h"

#include <math.h>
#include <string.h>

/* A small function is within the limit too if it cannot have moved by this part of the total's limit. */
#define SMALL_PART 0.3
/* Far less where a gauge may be rising through both sides, since a leak starts small and has no end. */
#define SMALL_PART_OF_LEAK 0.05
/* A change that comes this near to being significant is not cleared. */
#define NEAR_P_VALUE 0.04
#define NEAR_ALONE_P_VALUE 0.05

/* A cost that is not shown to be within the limit. */
struct open_case {
    const char *name;
    const struct difference *difference;
    double allowed; /* In its own unit. */
    double excess;  /* How many times that it may have moved. The worst case has the most. */
};

static const char *too_few_slices(const struct comparison *comparison)
{
    for (enum side side = BASE; side < SIDES && !comparison->sampling.is_only_noise; side++) {
        size_t slices = 0;
        for (size_t slice = 0; slice < comparison->slice_count; slice++)
            slices += comparison_side_of(comparison, slice) == side && comparison->exposures[slice] > 0;
        slices = comparison->has_unlike_runs ? comparison->sides[side].run_count : slices;
        if (slices >= LEAST_SLICES)
            continue;
        bool by_run = comparison->has_unlike_runs || !comparison_is_in_time(comparison);
        return arena_printf(comparison->arena,
                            "There is too little data to measure the noise: the %s has %zu of the %d %s that "
                            "it takes. %s",
                            side_names[side], slices, LEAST_SLICES, by_run ? "runs" : "intervals",
                            by_run ? "Make more runs."
                                   : "Choose a longer range, or a shorter EMBERLINE_INTERVAL.");
    }
    return NULL;
}

static bool is_better_unit(const struct change *change, const struct change *best)
{
    if (!best || change->doubt != best->doubt)
        return !best || change->doubt < best->doubt;
    return change->cost.rates[BASE] > best->cost.rates[BASE];
}

/* Of the functions whose calls measure the work that was done, the best counted and then the costliest; or
 * NULL. */
static const struct change *find_unit_of_work(const struct changes *changes)
{
    const struct change *best = NULL;
    for (const struct change *change = changes->items; change < changes->items + changes->count; change++)
        if (change->is_split && change->cost.rates[BASE] >= changes->comparison->totals[BASE][0] / 2 &&
            is_better_unit(change, best))
            best = change;
    return best;
}

static const char *unfit_basis(const struct changes *changes)
{
    const struct comparison *comparison = changes->comparison;
    if (comparison->is_partial)
        return "The counts are partial, so a change may be in the calls that were not counted.";
    if (comparison->objection)
        return comparison->objection;
    if (!comparison->is_always_busy || find_unit_of_work(changes))
        return NULL;
    if (comparison->basis == BASIS_RUN)
        return "The program is always busy, so only the length of its runs shows how fast it is. It "
               "takes " G_STRINGIFY(LEAST_SLICES) " runs a side to measure the noise in that.";
    return "The processes are always busy, so they cost no more per second when they get slower. Count their "
           "work with --count NAME or an EMBER_SCOPE and divide by it with per=NAME, or compare whole runs.";
}

/* A process that is killed, or has no agent, leaves no profile, but the run still waits for it. */
static const char *runs_last_longer(const struct comparison *comparison, double limit)
{
    if (comparison_is_in_time(comparison) || strcmp(comparison->merge->metric, "cpu") != 0)
        return NULL;
    double *lengths_ms = ARENA_NEW(comparison->arena, double, comparison->slice_count);
    for (size_t slice = 0, first = comparison->sides[BASE].extents->len; slice < comparison->slice_count;
         slice++)
        lengths_ms[slice] = slice < first ? comparison->sides[BASE].run_lengths_ms[slice]
                                          : comparison->sides[CURRENT].run_lengths_ms[slice - first];
    struct difference length =
        difference_of_means(comparison, lengths_ms, comparison->exposures, (struct sampling){0});
    if (difference_size(length) - length.margin <= limit * length.rates[BASE])
        return NULL;
    return arena_printf(
        comparison->arena,
        "Runs last %.0f%% longer, though their profiles show no more CPU time. They wait longer, "
        "which the metric wall would show, or a process in them was killed or could not be profiled.",
        100 * difference_share(length));
}

/* The furthest that it may have moved. */
static double reach(const struct difference *difference, bool rises_only)
{
    return (rises_only ? difference_size(*difference) : fabs(difference_size(*difference))) +
           difference->margin;
}

static void consider(struct open_case *worst, struct open_case next, bool is_open)
{
    if (is_open && (!worst->name || next.excess > worst->excess))
        *worst = next;
}

static struct open_case case_of(const char *name, const struct difference *difference, double least,
                                struct all_clear terms)
{
    double allowed = fmax(terms.limit * fabs(difference->rates[BASE]), least);
    return (struct open_case){name, difference, allowed, reach(difference, terms.rises_only) / allowed};
}

static bool looks_over_limit(const struct change *change, enum measure measure, struct all_clear terms)
{
    const struct difference *difference = &change->measures[measure];
    double share = difference_share(*difference);
    return difference->is_large && change_p_value(change, measure) < NEAR_P_VALUE &&
           (share > 0 || !terms.rises_only) &&
           (fabs(share) > terms.limit || difference->is_trend || difference_has_spike(difference));
}

/* One slice is too short to prove a spike, but one that would take the total past the limit is not cleared.
 */
static bool has_burst(const struct comparison *comparison, const struct difference *cost,
                      struct all_clear terms)
{
    double usual = cost->rates[!cost->spike.side];
    return cost->spike.is_apart && (cost->spike.side == CURRENT || !terms.rises_only) &&
           cost->spike.rate > 2 * usual &&
           cost->spike.rate - usual > fmax(terms.limit, USUAL_LEAST_CHANGE) * comparison->totals[BASE][0];
}

/* What a function holds, with its callees or by itself, may be the start of a leak. */
static void consider_leak(struct open_case *worst, const struct comparison *comparison, const char *name,
                          const struct difference *held, double limit)
{
    if (!comparison->is_gauge || difference_size(*held) <= 0 || !comparison_is_in_time(comparison) ||
        !sides_are_in_order(comparison->sides))
        return;
    struct open_case leak =
        case_of(name, held, SMALL_PART_OF_LEAK * limit * fabs(comparison->totals[BASE][0]),
                (struct all_clear){.limit = limit, .rises_only = true});
    consider(worst, leak, leak.excess > 1);
}

/* Short runs have too few samples to bound each function, so there it is enough that none looks changed. */
static void consider_function(struct open_case *worst, const struct comparison *comparison,
                              const struct change *change, struct all_clear terms)
{
    const char *name = function_display_name(comparison->merge->functions, change->function);
    double least = fmax(SMALL_PART * terms.limit, LEAST_LIMIT) * fabs(comparison->totals[BASE][0]);
    struct open_case cost = case_of(name, &change->cost, least, terms);
    bool is_bounded = cost.excess <= 1 || (!comparison_is_in_time(comparison) &&
                                           (change->cost.p_value >= NEAR_ALONE_P_VALUE ||
                                            cost.excess <= 1 + change->cost.margin / cost.allowed));
    consider(worst, cost,
             !is_bounded || has_burst(comparison, &change->cost, terms) ||
                 looks_over_limit(change, MEASURE_COST, terms));
    consider_leak(worst, comparison, name, &change->cost, terms.limit);
    if (!change_is_significant(change, MEASURE_SELF))
        consider_leak(worst, comparison, arena_printf(comparison->arena, "%s's own code", name),
                      &change->self, terms.limit);

    /* Those that are significant have been judged already. */
    for (enum measure measure = MEASURE_PER_CALL; measure < MEASURES; measure++)
        if (!change_is_significant(change, measure) && looks_over_limit(change, measure, terms))
            consider(worst,
                     case_of(arena_printf(comparison->arena,
                                          measure == MEASURE_SELF ? "%s's own code" : "a call of %s", name),
                             &change->measures[measure], 0, terms),
                     true);
}

static const char *more_data(const struct comparison *comparison, struct open_case worst)
{
    double margin = worst.difference->margin,
           gap = fabs(fabs(difference_size(*worst.difference)) - worst.allowed);
    if (margin < worst.allowed / 2 && gap < margin / 2)
        return "That is so near the limit that it would take far more data to decide.";
    /* The margin falls with the square root of the data. */
    double times = fmax(ceil(pow(2 * margin / fmax(gap, worst.allowed), 2)), 2);
    if (!comparison_is_in_time(comparison))
        return arena_printf(
            comparison->arena, "About %.0f runs a side would decide it.",
            times * (double)MIN(comparison->sides[BASE].run_count, comparison->sides[CURRENT].run_count));
    return arena_printf(comparison->arena, "About %.0f times as %s would decide it.", times,
                        comparison->sampling.is_only_noise ? "many samples"
                                                           : "much data, from longer ranges or more hosts,");
}

static const char *describe(const struct comparison *comparison, struct open_case worst, double limit)
{
    struct arena *arena = comparison->arena;
    const struct difference *difference = worst.difference;
    const struct spike *spike = &difference->spike;
    double share = difference_share(*difference), margin = difference->margin / fabs(difference->rates[BASE]);
    if (difference->is_trend)
        return arena_printf(arena, "%s moves steadily, by %+.1f%% so far. A longer range would decide it.",
                            worst.name, 100 * share);
    if (spike->is_apart && spike->rate > 2 * difference->rates[!spike->side])
        return arena_printf(arena,
                            "%s stands out from %s to %s, too briefly to be sure of. Narrowing the %s to "
                            "that would decide it.",
                            worst.name, time_format(arena, spike->span.from_ms),
                            time_format(arena, spike->span.until_ms), side_names[spike->side]);
    if (difference->rates[BASE] == 0)
        return arena_printf(arena, "%s may be new. %s", worst.name, more_data(comparison, worst));
    return arena_printf(arena,
                        "%s may have changed by anything from %+.1f%% to %+.1f%%, and the limit is %g%%. %s",
                        worst.name, 100 * fmax(share - margin, -1), 100 * (share + margin), 100 * limit,
                        more_data(comparison, worst));
}

const char *all_clear_objection(const struct changes *changes, const struct difference *total,
                                struct all_clear terms)
{
    const struct comparison *comparison = changes->comparison;
    const char *objection = too_few_slices(comparison);
    if (objection || (objection = unfit_basis(changes)))
        return objection;

    struct open_case worst = case_of("The total", total, 0, terms);
    const struct change *unit = comparison->is_always_busy ? find_unit_of_work(changes) : NULL;
    if (worst.excess <= 1 && unit)
        worst = case_of(arena_printf(comparison->arena, "A call of %s",
                                     function_display_name(comparison->merge->functions, unit->function)),
                        &unit->per_call, 0, terms);
    if (worst.excess > 1)
        return describe(comparison, worst, terms.limit);

    worst.name = NULL;
    for (size_t row = 0; row < changes->count; row++)
        if (!terms.is_answered[row])
            consider_function(&worst, comparison, &changes->items[row], terms);
    return worst.name ? arena_printf(comparison->arena, "The total is within the limit. But %s",
                                     describe(comparison, worst, terms.limit))
                      : runs_last_longer(comparison, terms.limit);
}

double all_clear_resolution(const struct changes *changes)
{
    double most = 0;
    for (size_t row = 0; row < changes->count; row++)
        most = fmax(most, reach(&changes->items[row].cost, false));
    return most / fabs(changes->comparison->totals[BASE][0]);
}
