#include <stdlib.h>

#include "collect/governor_parts.h"

/* A function gets paths only when it has been watched for this long. */
#define NEW_NS (2000.0 * MILLISECOND_NS)

/* Of the budget, some is kept in reserve, and sampling and uploads take a share of the CPU time. */
#define SPENT_PART 0.8
#define SAMPLES_COST 0.001 /* the host's own part of sampling */
#define LEAST_PART 0.25
/* So little is never worth a function's exact count, even in a process that has little else to do. */
#define NEGLIGIBLE_PART_OF_TIME 0.0002
/* Time follows the paths of sleds, so those are worth more. */
#define PATHS_PART 0.15
#define SLEDS_PATHS_PART 0.5
#define FIRST_SWITCH_NS 5000.0
/* Exits are patched for this part of the time, in a function that is called more often than that. */
#define TIMED_PART 0.25
#define ALWAYS_TIMED_PER_S 30000.0
/* A function with less of the time than this gets what the others leave. */
#define IMPORTANT_SHARE 0.006
#define LESSER_IMPORTANCE 0.03

enum {
    TIMED_CALLS_PER_S = 1600, /* of CPU time, with a budget the size of sampling's cost */
    LEAST_SHIFT_IN_PART = 5,
};

/* A timed call costs as much as fifty others, so all functions share a fixed number. */
static void choose_timing(const struct governor *governor, struct patched_function *function)
{
    double calls_per_s = function->rate * SECOND_NS,
           most_per_s = TIMED_CALLS_PER_S * governor->allowed / SAMPLING_COST;
    function->timed_part =
        calls_per_s > ALWAYS_TIMED_PER_S * (function->timed_part < 1 ? 0.5 : 1) ? TIMED_PART : 1;
    double timed_per_s = most_per_s * MAX(function->share.importance, 0.2) / MAX(governor->importance, 10);
    double calls_per_timed = calls_per_s * function->share.duty * function->timed_part / timed_per_s;
    uint8_t shift = function->timed_part < 1 ? LEAST_SHIFT_IN_PART : calls_per_s > 0 ? 0 : 2;
    while (shift < 15 && (double)(3U << shift) / 2 < calls_per_timed)
        shift++;
    STORE_RELAXED(function->shown->allowance.timing_shift, shift);

    /* Calls that cannot be timed are drawn more rarely, but each thread's last gap eats into the next burst.
     */
    double longest_gap = function->rate * (double)governor_turn_ns(governor) / MAX(governor->busy, 1) / 8;
    for (unsigned more = 0; more < 4 && shift < 15 && (double)(2U << shift) < longest_gap; more++)
        shift++;
    STORE_RELAXED(function->shown->allowance.counting_shift, shift);
}

static void price(struct governor *governor, struct patched_function *function)
{
    const struct known_function *known = patched_known(&governor->patched, function);
    struct share *share = &function->share;
    choose_timing(governor, function);
    double slow_cost = function->slow_rate * patch_costs_of_slow_step(&governor->costs);
    double page_cost = function->has_sleds ? 0 : governor->sharing.page_cost;
    share->paths_cost =
        patch_costs_of_level(&governor->costs, function, known, LEVEL_PATHS) + slow_cost + page_cost;
    share->flat_cost = patch_costs_of_level(&governor->costs, function, known, LEVEL_FLAT) +
                       (share->level == LEVEL_FLAT ? slow_cost : 0) + page_cost;
    double time_share =
        function->has_sleds ? function->rate * function->mean_ns : hot_functions_share(&governor->hot, known);
    share->importance = known->probes ? 4 : time_share >= IMPORTANT_SHARE ? 1 : LESSER_IMPORTANCE;
    share->is_new = share->level != LEVEL_PATHS && function->watched_ns < NEW_NS &&
                    governor->patched.process->settings->budget_permyriad;
    share->needs_paths = known->has_values;
    share->is_rare =
        function->has_sleds && share->level == LEVEL_PATHS &&
        (function->all_calls < RARE_CALLS || function->rate * governor->busy * SECOND_NS < RARE_CALLS_PER_S);
}

uint64_t governor_turn_ns(const struct governor *governor)
{
    return MAX(governor->patched.process->settings->period_ns,
               (uint64_t)(SHORTEST_TURN_NS * MAX(governor->busy, 1)));
}

static struct budget budget_of(const struct governor *governor)
{
    const struct process *process = governor->patched.process;
    double budget = process->settings->budget_permyriad / 1e4;
    double sampling_cost = process->collectors_share > 0
                               ? MAX(process->collectors_share + SAMPLES_COST, SAMPLING_COST)
                               : SAMPLING_COST + process->settings->counts_auto * budget * PLANNING_PART;
    double allowed = MAX(budget * SPENT_PART - sampling_cost, budget * LEAST_PART);
    double switch_ns =
        ((double)governor->patching_ns + 100 * FIRST_SWITCH_NS) / (double)(governor->switches + 100);
    return (struct budget){
        .allowed = budget > 0 ? MAX(allowed, NEGLIGIBLE_PART_OF_TIME / MAX(governor->busy, 1e-6)) : 1e6,
        .paths_part = governor->has_sleds ? SLEDS_PATHS_PART : PATHS_PART,
        .switch_cost =
            2 * governor_patching_factor(governor) * switch_ns / (double)governor_turn_ns(governor)};
}

/* Several times what it is expected to spend until the next reading, and its part of what could be repaid. */
static void set_allowance(const struct governor *governor, struct patched_function *function)
{
    const struct share *share = &function->share;
    double span_ns = (double)MAX(LONGEST_GAP_NS, governor->reading_pause_ns) * MAX(governor->busy, 1),
           burst_ns = (double)governor_turn_ns(governor);
    double expected_ns = (share->level == LEVEL_PATHS ? share->paths_cost : share->flat_cost) *
                         MAX(share->duty * span_ns, burst_ns);
    double limit_ns = 4 * expected_ns + governor->allowed * REPAYING_NS / MAX(governor->importance, 10);
    double limit = limit_ns / MAX(patch_costs_of_hook(&governor->costs), 1);
    limit += share->is_rare ? RARE_ALLOWANCE * (1 + span_ns / SECOND_NS * RARE_CALLS_PER_S / RARE_CALLS) : 0;
    STORE_RELAXED(function->shown->allowance.limit, (uint32_t)MIN(limit, INT32_MAX));
}

void governor_share_budget(struct governor *governor)
{
    struct patched *patched = &governor->patched;
    code_sharing_review(&governor->sharing, patched->process);
    STORE_RELAXED(patched->shared->shares_code, governor->sharing.is_shared);
    struct share **shares = malloc(MAX(patched->count, 1) * sizeof(struct share *));
    size_t count = 0;
    double importance = 0;
    PATCHED_EACH (function, patched) {
        governor->has_sleds |= function->has_sleds;
        if (!shares || !function->is_measured || patched_is_pinned(function) ||
            !patched_is_wanted(patched, function))
            continue;
        price(governor, function);
        importance += function->share.level == LEVEL_PATHS ? 0 : MAX(function->share.importance, 0.2);
        if (function->rate > 0 || function->share.level != LEVEL_PATHS)
            shares[count++] = &function->share;
    }
    struct budget budget = budget_of(governor);
    governor->allowed = budget.allowed;
    governor->importance = importance;
    budget.owed = governor->debt_ns / REPAYING_NS;
    if (shares)
        policy_share(shares, count, budget);
    free(shares);
    PATCHED_EACH (function, patched)
        if (function->is_measured)
            set_allowance(governor, function);
    governor->needs_sharing = false;
}
