#include "collect/governor_policy.h"

#include <stdlib.h>

#include "base/clock.h"

/* Less than this in a window is not worth a function's counts, whatever share it is. */
#define NEGLIGIBLE_NS (2 * MILLISECOND_NS)

enum {
    /* In calls of the hooks with warm caches, by `./dev bench sleds`: an entry and exit through the
     * trampolines in a real program, and what saving the vector registers and timing add to either. */
    HOOKS_PER_CALL = 3,
    HOOKS_PER_SLOW_STEP = 25,
    /* Of the budget. The rest is for sampling and uploads. */
    ALLOWED_PERCENT = 75,
    AIMED_PERCENT = 50,
};

uint64_t policy_cost_ns(uint64_t calls, uint64_t slow_steps, uint64_t hook_ps)
{
    return (calls * HOOKS_PER_CALL + slow_steps * HOOKS_PER_SLOW_STEP) * hook_ps / 1000;
}

/* In a program of nothing but calls, the estimate can come out above the whole. */
static uint64_t share_ns(const struct window *window, uint64_t cost_ns, unsigned percent)
{
    uint64_t own_ns = window->cpu_ns - MIN(cost_ns, window->cpu_ns - window->cpu_ns / 10);
    return own_ns / 100 * percent / 100 * window->budget_permyriad / 100;
}

bool policy_is_too_costly(const struct window *window, uint64_t cost_ns)
{
    return cost_ns > NEGLIGIBLE_NS && cost_ns > share_ns(window, cost_ns, ALLOWED_PERCENT);
}

struct candidate {
    double rank;
    uint64_t cost_ns;
    struct sled_function *function;
};

static int compare_ranks(const void *left, const void *right)
{
    double a = ((const struct candidate *)left)->rank, b = ((const struct candidate *)right)->rank;
    return (a < b) - (a > b);
}

static uint64_t cost_of(const struct sled_function *function, const struct window *window)
{
    return function->is_dropped
               ? 0
               : policy_cost_ns(function->calls, LOAD_RELAXED(function->slow_steps), window->hook_ps);
}

/* A shorter window says nothing of the rest of its second. */
static bool may_drop(const struct sled_function *function, const struct window *window)
{
    return !function->is_pinned && !function->is_dropped && function->all_calls >= POLICY_SAFE_CALLS &&
           function->calls >= MAX(window->elapsed_ns, SECOND_NS) / (SECOND_NS / POLICY_SAFE_CALLS_PER_S);
}

enum verdict policy_drop(struct sled_function *functions, uint32_t count, const struct window *window)
{
    uint64_t cost_ns = 0;
    size_t eligible = 0;
    for (const struct sled_function *function = functions; function < functions + count; function++) {
        cost_ns += cost_of(function, window);
        eligible += may_drop(function, window);
    }
    if (!policy_is_too_costly(window, cost_ns))
        return VERDICT_AFFORDABLE;
    struct candidate *candidates = eligible ? malloc(eligible * sizeof *candidates) : NULL;
    if (!candidates)
        return VERDICT_TOO_SOON;

    struct candidate *end = candidates;
    for (struct sled_function *function = functions; function < functions + count; function++) {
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
