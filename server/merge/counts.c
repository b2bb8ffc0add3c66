#include "merge/counts.h"

/* A rate of calls is carried over to other time only if it rests on this many samples, and on this share of
 * all the function's CPU time. */
#define LEAST_SAMPLES 5
#define LEAST_COUNTED_SHARE 0.1
/* The standard deviation of the share by which another process, or another phase of this one, makes more or
 * fewer calls in the same CPU time. */
#define RATE_SPREAD 0.6

struct counts *counts_create(struct arena *arena, struct frames *frames)
{
    struct counts *counts = ARENA_NEW(arena, struct counts, 1);
    counts->tallies = tallies_create(arena, frames);
    counts->by_function = arena_array(arena, sizeof(struct count));
    return counts;
}

static struct count *reach(struct counts *counts, uint32_t function)
{
    if (function >= counts->by_function->len)
        g_array_set_size(counts->by_function, function + 1);
    return &g_array_index(counts->by_function, struct count, function);
}

void counts_mark_uncounted(struct counts *counts, uint32_t function)
{
    struct count *count = reach(counts, function);
    count->is_uncounted = count->is_partial = true;
}

/* A patched function that no sample found while it was watched shows only by its calls, as a hooked one does.
 */
static bool is_patched(const struct count *count, bool has_hooks)
{
    return count->tally.is_watched || count->tally.is_flat ||
           (!has_hooks &&
            (count->tally.calls > 0 || (count->is_uncounted && tally_has_other_time(&count->tally))));
}

void counts_finish(struct counts *counts)
{
    struct tallies *tallies = &counts->tallies;
    tallies_flush(tallies);
    for (uint32_t function = 0; function < tallies->by_function->len; function++) {
        struct count *count = reach(counts, function);
        count->tally = g_array_index(tallies->by_function, struct tally, function);
        count->is_patched = is_patched(count, tallies->has_hooks);
        count->is_partial |=
            count->tally.missed_calls > 0 || (count->is_patched && tally_has_other_time(&count->tally));
        if (count->is_partial)
            function_mark_partial(tallies->frames->functions, function);
        counts->has_patched |= count->is_patched;
        counts->has_partial |= count->is_partial;
        counts->has_flat |= count->tally.is_flat;
    }
}

/* It went uncounted for a while, but no CPU sample says for how long. */
static bool has_unmeasured_gap(const struct count *count)
{
    const struct tally *tally = &count->tally;
    return (count->is_uncounted && !tally->has_missed_calls) ||
           (tally->other_ns[TALLY_WALL] > 0 && tally->other_ns[TALLY_CPU] <= 0);
}

static bool needs_rate(const struct count *count)
{
    return count->tally.other_ns[TALLY_CPU] > 0 || has_unmeasured_gap(count);
}

bool counts_need_samples(const struct counts *counts)
{
    for (uint32_t function = 0; function < counts->by_function->len; function++)
        if (counts_of(counts, function)->tally.is_watched && needs_rate(counts_of(counts, function)))
            return true;
    return false;
}

/* Carries the calls over to the function's other time. False if that would be a guess. Only unwound stacks
 * have all of that time, so the function must have been watched. */
static bool extend(const struct count *count, double sample_ns, double *calls, struct call_estimate *estimate)
{
    double counted_ns = (double)count->tally.counted_ns[TALLY_CPU],
           other_ns = fmax((double)count->tally.other_ns[TALLY_CPU], 0);
    if (!count->tally.is_watched || counted_ns < LEAST_SAMPLES * sample_ns ||
        counted_ns < LEAST_COUNTED_SHARE * (counted_ns + other_ns))
        return false;

    double rate = *calls / counted_ns, ratio = other_ns / counted_ns, more = rate * other_ns;
    estimate->calls_per_ns = rate;
    estimate->variance *= pow(1 + ratio, 2);
    estimate->variance += rate * rate * sample_ns * other_ns * (1 + ratio) + pow(RATE_SPREAD * more, 2);
    estimate->variance += has_unmeasured_gap(count) ? pow(rate * sample_ns, 2) : 0;
    *calls += more;
    return true;
}

static bool estimate_calls(const struct count *count, double sample_ns, struct call_estimate *out)
{
    const struct tally *tally = &count->tally;
    double calls = (double)(tally->calls + tally->missed_calls);
    struct call_estimate estimate = {.variance = tally->missed_variance};
    if (!count->is_partial || tally->calls <= 0 ||
        (needs_rate(count) && !extend(count, sample_ns, &calls, &estimate)) ||
        !interval_is_usable(calls, estimate.variance))
        return false;
    estimate.calls = MAX((amount)round(calls), tally->calls);
    estimate.interval = interval_normal(estimate.calls, estimate.variance, tally->calls);
    *out = estimate;
    return true;
}

void counts_estimate(struct counts *counts, double sample_ns)
{
    for (uint32_t function = 0; function < counts->by_function->len; function++) {
        struct count *count = reach(counts, function);
        count->has_estimate = estimate_calls(count, sample_ns, &count->estimate);
    }
}

double count_ns_per_call(const struct count *count, enum tally_clock clock)
{
    const struct tally *tally = &count->tally;
    amount ns = tally->counted_ns[clock] + tally->other_ns[clock],
           outermost = tally->calls - (count_knows_outermost(count) ? tally->nested_calls : 0);
    if (ns <= 0 || outermost <= 0 || (count->is_partial && !count->has_estimate))
        return NAN;
    double counted_share = count->has_estimate ? (double)tally->calls / (double)count->estimate.calls : 1;
    return (double)ns * counted_share / (double)outermost;
}
