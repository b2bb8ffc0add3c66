/* What counting by patches costs one process.
 *
 * Each kind of step has a price, as a multiple of a hook's measured time. Caches and branch predictors make
 * the true cost differ from one program to the next. So the CPU samples that fall in hooks correct the
 * prices. */
#pragma once

#include "collect/patched.h"

/* Starts zeroed. */
struct patch_costs {
    double priced_ns, sampled_ns; /* of the same recent time */
};

struct priced_calls {
    double all, timed;
    double within_ns; /* the CPU time that they were spread over */
};

double patch_costs_of_calls(const struct patch_costs *costs, const struct patched_function *function,
                            const struct known_function *known, enum count_level level,
                            struct priced_calls calls);

/* The share of the CPU time that a function would cost if it were always at that level. */
double patch_costs_of_level(const struct patch_costs *costs, const struct patched_function *function,
                            const struct known_function *known, enum count_level level);
double patch_costs_of_hook(const struct patch_costs *costs);
double patch_costs_of_slow_step(const struct patch_costs *costs);

/* The first takes a cost that those have given. The second is for a CPU sample in a hook. */
void patch_costs_add_spent(struct patch_costs *costs, double spent_ns);
void patch_costs_add_sample(struct patch_costs *costs, uint64_t weight_ns);
