/* How members divide their totals among functions: whose division is unlike the rest's, and which function
 * accounts for a member's difference. */
#pragma once

#include "compare/outliers/costs.h"
#include "compare/outliers/levels.h"

/* Members are alike if no function's share is further from its median than both this ratio and this part of
 * the whole. */
#define ALIKE_SHARE_RATIO 1.5
#define LEAST_SHARE_CHANGE 0.05

/* Callers read it. */
struct mix {
    const struct fleet *fleet;
    const struct costs *costs;
    const struct cell *sums; /* By member, over the window that its costs are of. */
    GArray *shares;          /* struct usual_share, for the functions that are large in any member. */
};

struct usual_share {
    uint32_t function;
    double share, self_share; /* The medians. */
    bool is_third_party;
};

/* Lives as long as the arena. */
struct mix mix_create(struct arena *arena, const struct fleet *fleet, const struct costs *costs,
                      const struct cell *sums);

/* By member. */
struct assessment *mix_test(struct arena *arena, const struct mix *mix);

/* Whether some function costs the member far more than it does the rest, whatever its total. */
bool mix_has_increase(const struct mix *mix, size_t member);

/* The function that accounts for the member's difference in that direction from one that has the usual shares
 * of `total`. NULL if none does. */
const struct usual_share *mix_explain(const struct mix *mix, size_t member, double total, bool is_above);
