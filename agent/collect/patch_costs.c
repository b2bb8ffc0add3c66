#include "collect/patch_costs.h"

#include "base/clock.h"
#include "collect/overhead.h"

/* In hooks. `./dev bench patches` shows how well these do. */
#define COUNT_IN_STUB 0.6
#define EXIT_IN_STUB 0.4
#define PATHS_IN_STUB 1.3
#define VALUE 2.0
#define SLOW_STEP 60.0
#define MEMORY_READ 200.0

/* A call that comes long after the last finds its stub and its node gone from the caches. No more calls than
 * this in a nanosecond do. */
#define COLD_CALL 8.0
#define MOST_COLD_RATE (30000.0 / SECOND_NS)

/* What the host loses besides, to the caches and predictors that the hooks use, for each unit of their time.
 */
#define SIDE_EFFECTS 1.25

/* The prices count as if they had been measured over this much time in hooks. */
#define TRUST_NS (20.0 * MILLISECOND_NS)
#define REMEMBERED_NS (1000.0 * MILLISECOND_NS)

#ifdef __x86_64__
#define STUBS_ARE_INLINE true
#else
#define STUBS_ARE_INLINE false
#endif

static double correction(const struct patch_costs *costs)
{
    return SIDE_EFFECTS * (costs->sampled_ns + TRUST_NS) / (costs->priced_ns + TRUST_NS);
}

double patch_costs_of_hook(const struct patch_costs *costs)
{
    return (double)overhead_hook_ps() / 1000 * correction(costs);
}

/* As record/latency.c chooses. */
static double timed_share_with_paths(const struct patched_function *function)
{
    return MIN(MAX(function->mean_ns / 49152.0, 1.0 / (1 << LATENCY_MAX_SHIFT)), 1);
}

static double hooks_per_call(const struct patched_function *function, const struct known_function *known,
                             enum count_level level)
{
    bool is_inline = STUBS_ARE_INLINE && !function->has_sleds && !known->has_values &&
                     (level != LEVEL_PATHS || LOAD_RELAXED(function->shown->is_pinned));
    double hooks = level == LEVEL_PATHS ? (is_inline ? PATHS_IN_STUB : PATHS_CALL_HOOKS)
                   : is_inline          ? COUNT_IN_STUB + function->timed_part * EXIT_IN_STUB
                                        : (1 + function->timed_part) * PATHS_CALL_HOOKS / 2;
    return hooks + known->has_values * VALUE + known->reads * MEMORY_READ;
}

double patch_costs_of_calls(const struct patch_costs *costs, const struct patched_function *function,
                            const struct known_function *known, enum count_level level,
                            struct priced_calls calls)
{
    double cold = MIN(calls.all, calls.within_ns * MOST_COLD_RATE);
    return (calls.all * hooks_per_call(function, known, level) +
            MIN(calls.timed, calls.all) * TIMED_CALL_HOOKS + cold * COLD_CALL) *
           patch_costs_of_hook(costs);
}

double patch_costs_of_level(const struct patch_costs *costs, const struct patched_function *function,
                            const struct known_function *known, enum count_level level)
{
    double timed =
        level == LEVEL_PATHS
            ? timed_share_with_paths(function)
            : function->timed_part / (1 << LOAD_RELAXED(function->shown->allowance.timing_shift) % 16);
    return patch_costs_of_calls(costs, function, known, level,
                                (struct priced_calls){function->rate, function->rate * timed, 1});
}

double patch_costs_of_slow_step(const struct patch_costs *costs)
{
    return SLOW_STEP * patch_costs_of_hook(costs);
}

void patch_costs_add_spent(struct patch_costs *costs, double spent_ns)
{
    costs->priced_ns += spent_ns / correction(costs);
    if (costs->priced_ns > REMEMBERED_NS)
        *costs = (struct patch_costs){costs->priced_ns / 2, costs->sampled_ns / 2};
}

void patch_costs_add_sample(struct patch_costs *costs, uint64_t weight_ns)
{
    costs->sampled_ns += (double)weight_ns;
}
