/* Each function's count in one selection: whether it is whole, and if not, what the whole probably is.
 * docs/reference/profiles.md gives the method, under "Estimated counts". */
#pragma once

#include "merge/interval.h"
#include "merge/tallies.h"

struct call_estimate {
    amount calls;
    struct interval interval;
    double variance;
    double calls_per_ns; /* Of CPU time while it was counted; 0 if the estimate has no need of it. */
};

struct count {
    struct tally tally;
    bool is_uncounted; /* An agent lists it in that metric. */
    bool is_patched;   /* Its calls are not on the paths that have its time. */
    bool is_partial;
    bool has_estimate; /* Only if it is partial. */
    struct call_estimate estimate;
};

/* Callers read it, and add to the tallies. */
struct counts {
    struct tallies tallies;
    GArray *by_function; /* struct count */
    /* Once it is finished, of any function: */
    bool has_patched, has_partial, has_flat;
};

/* Lives as long as the arena. */
struct counts *counts_create(struct arena *arena, struct frames *frames);

void counts_mark_uncounted(struct counts *counts, uint32_t function);

/* Call it once, after the last profile. It marks the partial ones among the frames' functions too. */
void counts_finish(struct counts *counts);

/* Whether counts_estimate would make any use of the size of a sample. */
bool counts_need_samples(const struct counts *counts);

/* Once it is finished. `sample_ns` is the CPU time that one sample stands for. */
void counts_estimate(struct counts *counts, double sample_ns);

/* Zeroed for a function that it knows nothing of, or if `counts` is NULL. */
static inline const struct count *counts_of(const struct counts *counts, uint32_t function)
{
    static const struct count none;
    return counts && function < counts->by_function->len
               ? &g_array_index(counts->by_function, struct count, function)
               : &none;
}

/* Calls that were counted with no path may have been within others, and then this is not known. */
static inline bool count_knows_outermost(const struct count *count)
{
    return !count->tally.is_flat || !count->tally.is_recursive;
}

/* The mean time of an outermost call, or if those are not known of any. NaN if there is nothing to go by. */
double count_ns_per_call(const struct count *count, enum tally_clock clock);
