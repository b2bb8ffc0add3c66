/* Time being shared out by weight. Each takes its share of what is left, so none is lost in rounding. */
#pragma once

#include "base/base.h"

struct time_share {
    uint64_t left_ns, weight;
};

static inline uint64_t time_share_take(struct time_share *share, uint64_t weight)
{
    uint64_t taken_ns = share->weight ? (uint64_t)((__uint128_t)share->left_ns * weight / share->weight) : 0;
    share->left_ns -= taken_ns;
    share->weight -= weight;
    return taken_ns;
}
