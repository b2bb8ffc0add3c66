#include "compare/estimates.h"

static void observe(void *context, uint32_t function, amount missed_calls, amount other_cpu_ns)
{
    struct estimates *estimates = context;
    if (missed_calls != 0)
        sparse_table_add(&estimates->missed_calls, function, estimates->slice, (double)missed_calls);
    if (other_cpu_ns != 0)
        sparse_table_add(&estimates->other_cpu_ns, function, estimates->slice, (double)other_cpu_ns);
}

struct estimates *estimates_create(struct arena *arena, struct counts *const sides[SIDES], size_t slice_count)
{
    struct estimates *estimates = ARENA_NEW(arena, struct estimates, 1);
    *estimates = (struct estimates){.sides = {sides[BASE], sides[CURRENT]},
                                    .missed_calls = sparse_table_create(arena, slice_count),
                                    .other_cpu_ns = sparse_table_create(arena, slice_count)};
    for (enum side side = BASE; side < SIDES; side++) {
        sides[side]->tallies.observe = observe;
        sides[side]->tallies.context = estimates;
    }
    return estimates;
}

void estimates_add_profile(struct estimates *estimates, enum side side, uint32_t slice,
                           const struct profile *profile)
{
    struct tallies *tallies = &estimates->sides[side]->tallies;
    if (slice != estimates->slice)
        tallies_flush(tallies);
    estimates->slice = slice;
    tallies_add_profile(tallies, profile);
}

static struct functions *functions_of(const struct estimates *estimates)
{
    return estimates->sides[BASE]->tallies.frames->functions;
}

static bool is_one_sided(const struct estimates *estimates, uint32_t function)
{
    for (enum side side = BASE; side < SIDES; side++) {
        const struct count *own = counts_of(estimates->sides[side], function),
                           *other = counts_of(estimates->sides[!side], function);
        if (own->is_patched && !other->is_patched && other->tally.calls == 0 &&
            tally_has_other_time(&other->tally))
            return true;
    }
    return false;
}

void estimates_mark_one_sided(const struct estimates *estimates)
{
    for (uint32_t function = 0; function < functions_count(functions_of(estimates)); function++)
        if (is_one_sided(estimates, function))
            function_mark_partial(functions_of(estimates), function);
}

bool estimates_spoil_calls(const struct estimates *estimates)
{
    const struct counts *base = estimates->sides[BASE], *current = estimates->sides[CURRENT];
    if (!base->has_patched && !current->has_patched)
        return false;
    for (uint32_t function = 0; function < functions_count(functions_of(estimates)); function++)
        if (function_is_partial(functions_of(estimates), function))
            return true;
    return base->has_flat || current->has_flat;
}

double estimates_doubt(const struct estimates *estimates, const uint32_t functions[SIDES])
{
    double variance = 0;
    for (enum side side = BASE; side < SIDES; side++) {
        const struct count *count = counts_of(estimates->sides[side], functions[side]);
        if (count->is_partial && !count->has_estimate)
            return INFINITY;
        /* Never quite 0, which would say that it is exact. */
        if (count->has_estimate)
            variance += (count->estimate.variance + 1) / pow((double)count->estimate.calls, 2);
    }
    return sqrt(variance);
}
