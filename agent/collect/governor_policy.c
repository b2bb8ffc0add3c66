#include "collect/governor_policy.h"

#include <stdlib.h>

#include "base/clock.h"

/* A cost below this in one window is never worth losing a function's counts, whatever share it is. */
#define NEGLIGIBLE_NS (2 * MILLISECOND_NS)
#define SHORTEST_GAP_NS (10 * MILLISECOND_NS)
#define LONGEST_GAP_NS (250 * MILLISECOND_NS)
/* What has been counted for this long is forgotten. */
#define WINDOW_NS SECOND_NS
/* Retries come in rounds. A round lasts an upload interval, but no less than this. */
#define SHORTEST_ROUND_NS SECOND_NS

enum {
    /* Costs, as multiples of a hook's with warm caches (`./dev bench sleds`): a call through the trampolines
     * in a real program, and a slow step, which also saves the vector registers and may read the clock. */
    HOOKS_PER_CALL = 3,
    HOOKS_PER_SLOW_STEP = 25,
    /* Shares of the budget: above the first, functions are dropped down to the second. The rest is for
     * sampling and uploads. */
    ALLOWED_PERCENT = 75,
    AIMED_PERCENT = 50,
    /* A dropped function is tried again after 2 to 4 rounds, then twice as many, and so on. */
    FIRST_RETRY_ROUNDS = 2,
    MOST_DOUBLINGS = 5,
    /* Going through the tries in vain takes no more than this part of the time. */
    WALK_SHARE = 500,
};

uint64_t policy_cost_ns(struct sled_work work, uint64_t hook_ps)
{
    return (work.calls * HOOKS_PER_CALL + work.slow_steps * HOOKS_PER_SLOW_STEP) * hook_ps / 1000;
}

/* In a program of nothing but calls, the estimate can come out above the whole. */
static uint64_t share_ns(const struct window *window, uint64_t cost_ns, unsigned percent)
{
    uint64_t own_ns = window->cpu_ns - MIN(cost_ns, window->cpu_ns - window->cpu_ns / 10);
    return own_ns / 100 * percent / 100 * window->budget_permyriad / 100;
}

static bool is_too_costly(const struct window *window, uint64_t cost_ns)
{
    return cost_ns > NEGLIGIBLE_NS && cost_ns > share_ns(window, cost_ns, ALLOWED_PERCENT);
}

struct candidate {
    double rank;
    uint64_t cost_ns;
    struct governed_function *function;
};

static int compare_ranks(const void *left, const void *right)
{
    double a = ((const struct candidate *)left)->rank, b = ((const struct candidate *)right)->rank;
    return (a < b) - (a > b);
}

static uint64_t cost_of(const struct governed_function *function, const struct window *window)
{
    struct sled_work work = {function->calls, function->slow_steps};
    return function->is_dropped ? 0 : policy_cost_ns(work, window->hook_ps);
}

/* A window of under a second must hold a whole second's calls, since it says nothing of the rest. */
static bool may_drop(const struct governed_function *function, const struct window *window)
{
    return !function->is_pinned && !function->is_dropped && function->all_calls >= POLICY_SAFE_CALLS &&
           function->calls >= MAX(window->elapsed_ns, SECOND_NS) / (SECOND_NS / POLICY_SAFE_CALLS_PER_S);
}

enum verdict policy_drop(struct governed_function *functions, uint32_t count, const struct window *window)
{
    uint64_t cost_ns = 0;
    size_t eligible = 0;
    for (const struct governed_function *function = functions; function < functions + count; function++) {
        cost_ns += cost_of(function, window);
        eligible += may_drop(function, window);
    }
    if (!is_too_costly(window, cost_ns))
        return VERDICT_AFFORDABLE;
    struct candidate *candidates = eligible ? malloc(eligible * sizeof *candidates) : NULL;
    if (!candidates)
        return VERDICT_TOO_SOON;

    struct candidate *end = candidates;
    for (struct governed_function *function = functions; function < functions + count; function++) {
        uint64_t own_ns = cost_of(function, window);
        if (may_drop(function, window))
            *end++ = (struct candidate){(double)own_ns / MAX(function->mean_ns, 1), own_ns, function};
    }
    qsort(candidates, (size_t)(end - candidates), sizeof *candidates, compare_ranks);
    uint64_t aim_ns = share_ns(window, cost_ns, AIMED_PERCENT);
    for (const struct candidate *candidate = candidates; candidate < end && cost_ns > aim_ns; candidate++) {
        candidate->function->is_dropped = true;
        cost_ns -= candidate->cost_ns;
    }
    free(candidates);
    return VERDICT_DROPPED;
}

static void restart_recent(struct policy *policy, struct clocks now)
{
    policy->recent_since = now;
    policy->recent = (struct sled_work){0};
}

static void restart_functions(struct policy *policy, struct clocks now)
{
    policy->functions_since = now;
    for (uint32_t i = 0; i < policy->count; i++) {
        struct governed_function *function = &policy->functions[i];
        function->calls = function->slow_steps = function->busiest_calls = 0;
    }
}

static void check_again_soon(struct policy *policy, uint64_t now_ns)
{
    policy->gap_ns = SHORTEST_GAP_NS;
    policy->due_ns = now_ns + policy->gap_ns;
}

void policy_begin(struct policy *policy)
{
    struct clocks now = policy->read_clocks(policy);
    restart_recent(policy, now);
    restart_functions(policy, now);
    check_again_soon(policy, now.time_ns);
    policy->random = now.time_ns;
}

static void set_span(struct window *window, struct clocks start, struct clocks now)
{
    window->elapsed_ns = now.time_ns - start.time_ns;
    window->cpu_ns = now.cpu_ns - MIN(start.cpu_ns, now.cpu_ns);
}

static void schedule_retries(struct policy *policy)
{
    for (uint32_t i = 0; i < policy->count; i++) {
        struct governed_function *function = &policy->functions[i];
        if (!function->is_dropped || function->retry_round > policy->round)
            continue;
        uint32_t rounds = FIRST_RETRY_ROUNDS << function->drop_count;
        function->retry_round =
            policy->round + rounds + (uint32_t)(random_next(&policy->random) % (rounds + 1));
        function->drop_count = MIN(function->drop_count + 1, MOST_DOUBLINGS);
    }
}

static void cut_costs(struct policy *policy, struct clocks now, struct window window)
{
    policy->count_calls(policy);
    set_span(&window, policy->functions_since, now);
    enum verdict verdict = policy_drop(policy->functions, policy->count, &window);
    if (verdict == VERDICT_DROPPED) {
        schedule_retries(policy);
        policy->apply(policy);
    }
    struct clocks after = policy->read_clocks(policy);
    if (verdict != VERDICT_TOO_SOON || window.elapsed_ns >= WINDOW_NS)
        restart_functions(policy, after);
    /* If they seemed affordable over a long window, that may have averaged away a recent rise. */
    if (verdict == VERDICT_DROPPED || (verdict == VERDICT_AFFORDABLE && window.elapsed_ns >= WINDOW_NS)) {
        restart_recent(policy, after);
        check_again_soon(policy, after.time_ns);
    } else if (verdict == VERDICT_AFFORDABLE || window.elapsed_ns >= WINDOW_NS) {
        policy->due_ns = MAX(policy->due_ns, now.time_ns + (after.time_ns - now.time_ns) * WALK_SHARE);
    }
}

static void retry_dropped(struct policy *policy, struct clocks now, bool retries_all)
{
    bool has_any = false;
    for (uint32_t i = 0; i < policy->count; i++) {
        struct governed_function *function = &policy->functions[i];
        if (function->is_dropped && (function->retry_round <= policy->round || retries_all)) {
            function->is_dropped = false;
            has_any = true;
        }
    }
    if (!has_any)
        return;
    policy->count_calls(policy);
    restart_functions(policy, now);
    restart_recent(policy, now);
    policy->apply(policy);
    check_again_soon(policy, policy->read_clocks(policy).time_ns);
}

void policy_check(struct policy *policy, uint64_t interval_ns, uint32_t budget_permyriad, uint64_t hook_ps)
{
    struct clocks now = policy->read_clocks(policy);
    policy->gap_ns = MIN(2 * policy->gap_ns, LONGEST_GAP_NS);
    policy->due_ns = now.time_ns + policy->gap_ns;
    struct window window = {.hook_ps = hook_ps, .budget_permyriad = budget_permyriad};
    set_span(&window, policy->recent_since, now);
    uint64_t cost_ns = policy_cost_ns(policy->recent, hook_ps);
    if (window.elapsed_ns >= WINDOW_NS)
        restart_recent(policy, now);
    if (budget_permyriad && is_too_costly(&window, cost_ns)) {
        cut_costs(policy, now, window);
    } else if (now.time_ns >= policy->next_round_ns) {
        policy->next_round_ns = now.time_ns + MAX(interval_ns, SHORTEST_ROUND_NS);
        policy->round++;
        retry_dropped(policy, now, !budget_permyriad);
    }
}
