#include "compare/all_clear.h"

#include <math.h>

/* A small function is within the limit too if it cannot have moved by this part of the total's limit. */
#define SMALL_PART 0.3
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
        if (slices >= LEAST_SLICES)
            continue;
        bool by_run = !comparison_is_in_time(comparison);
        return arena_printf(comparison->arena,
                            "There is too little data to measure the noise: the %s has %zu of the %d %s that "
                            "it takes. %s",
                            side_names[side], slices, LEAST_SLICES, by_run ? "runs" : "intervals",
                            by_run ? "Make more runs."
                                   : "Choose a longer range, or a shorter EMBERLINE_INTERVAL.");
    }
    return NULL;
}

/* The costliest function whose calls measure the work that was done, or NULL. */
static const struct change *find_unit_of_work(const struct changes *changes)
{
    const struct change *best = NULL;
    for (const struct change *change = changes->items; change < changes->items + changes->count; change++)
        if (change->is_split && (!best || change->cost.rates[BASE] > best->cost.rates[BASE]))
            best = change;
    return best && best->cost.rates[BASE] >= changes->comparison->totals[BASE][0] / 2 ? best : NULL;
}

static const char *unfit_basis(const struct changes *changes)
{
    const struct comparison *comparison = changes->comparison;
    if (comparison->is_partial)
        return "The counts are partial, so a change may be in the calls that were not counted.";
    if (comparison->is_mostly_runs)
        return "Most of both sides are whole runs, which cost no more per second when they get slower. But "
               "some have not ended, were cut short, or reach outside the range. Leave those out with "
               "basis=run.";
    if (!comparison->is_always_busy || find_unit_of_work(changes))
        return NULL;
    if (comparison->basis == BASIS_RUN)
        return "The program is always busy, so only the length of its runs shows how fast it is. It "
               "takes " G_STRINGIFY(LEAST_SLICES) " runs a side to measure the noise in that.";
    return "The processes are always busy, so they cost no more per second when they get slower. Count their "
           "work with an EMBER_SCOPE and divide by it with per=NAME, or compare whole runs.";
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

/* Short runs have too few samples to bound each function, so there it is enough that none looks changed. */
static void consider_function(struct open_case *worst, const struct comparison *comparison,
                              const struct change *change, struct all_clear terms)
{
    const char *name = function_short_name(comparison->merge->functions, change->function);
    double least = fmax(SMALL_PART * terms.limit, LEAST_LIMIT) * fabs(comparison->totals[BASE][0]);
    struct open_case cost = case_of(name, &change->cost, least, terms);
    bool is_bounded = cost.excess <= 1 || (!comparison_is_in_time(comparison) &&
                                           (change->cost.p_value >= NEAR_ALONE_P_VALUE ||
                                            cost.excess <= 1 + change->cost.margin / cost.allowed));
    consider(worst, cost, !is_bounded || looks_over_limit(change, MEASURE_COST, terms));

    /* A cost that has changed has been judged whole. But per second, a fall in calls hides slower ones. */
    bool is_judged = change_is_significant(change, MEASURE_COST);
    if (!is_judged && looks_over_limit(change, MEASURE_SELF, terms))
        consider(worst,
                 case_of(arena_printf(comparison->arena, "%s's own code", name), &change->self, 0, terms),
                 true);
    if ((!is_judged || comparison->basis == BASIS_PROCESS_SECOND) &&
        looks_over_limit(change, MEASURE_PER_CALL, terms))
        consider(worst,
                 case_of(arena_printf(comparison->arena, "A call of %s", name), &change->per_call, 0, terms),
                 true);
}

static void append_advice(GString *text, const struct comparison *comparison, struct open_case worst)
{
    const struct difference *difference = worst.difference;
    /* The margin falls with the square root of the data. */
    double gap = fabs(fabs(difference_size(*difference)) - worst.allowed);
    double times = fmax(ceil(pow(2 * difference->margin / fmax(gap, worst.allowed), 2)), 2);
    if (difference->is_trend)
        g_string_append(text, " It moves steadily, so a longer range would decide it.");
    else if (difference->spike.is_apart)
        g_string_append_printf(
            text, " It stands out from %s to %s. Narrow the %s to that, or widen the other side.",
            time_format(comparison->arena, difference->spike.span.from_ms),
            time_format(comparison->arena, difference->spike.span.until_ms),
            side_names[difference->spike.side]);
    else if (!comparison_is_in_time(comparison))
        g_string_append_printf(
            text, " About %.0f runs a side would decide it.",
            times * (double)MIN(comparison->sides[BASE].run_count, comparison->sides[CURRENT].run_count));
    else
        g_string_append_printf(text, " About %.0f times as %s would decide it.", times,
                               comparison->sampling.is_only_noise ? "many samples"
                               : comparison->sampling.processes[BASE] > 0
                                   ? "many processes"
                                   : "much data, from longer ranges or more hosts,");
}

static const char *describe(const struct comparison *comparison, struct open_case worst, double limit)
{
    const struct difference *difference = worst.difference;
    GString *text = arena_string(comparison->arena);
    double share = difference_share(*difference), margin = difference->margin / fabs(difference->rates[BASE]);
    if (difference->rates[BASE] == 0)
        g_string_printf(text, "%s may be new.", worst.name);
    else
        g_string_printf(text,
                        "%s may have changed by anything from %+.1f%% to %+.1f%%, and the limit is %g%%.",
                        worst.name, 100 * fmax(share - margin, -1), 100 * (share + margin), 100 * limit);
    append_advice(text, comparison, worst);
    return text->str;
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
                                     function_short_name(comparison->merge->functions, unit->function)),
                        &unit->per_call, 0, terms);
    if (worst.excess > 1)
        return describe(comparison, worst, terms.limit);

    worst.name = NULL;
    for (size_t row = 0; row < changes->count; row++)
        if (!terms.is_answered[row])
            consider_function(&worst, comparison, &changes->items[row], terms);
    return worst.name ? describe(comparison, worst, terms.limit) : NULL;
}

double all_clear_resolution(const struct changes *changes)
{
    double most = 0;
    for (size_t row = 0; row < changes->count; row++)
        most = fmax(most, reach(&changes->items[row].cost, false));
    return most / fabs(changes->comparison->totals[BASE][0]);
}
