/* A sum of samples, with an estimate of its variance. Both simply add up. */
#pragma once

#include "base/base.h"

struct estimate {
    uint64_t value;
    double variance;
};

/* Of one sample that stands for `weight` where there was `truth`. It is taken with a probability of their
 * ratio, so this variance is unbiased (Horvitz and Thompson), and 0 for a sample that stands for itself. */
static inline struct estimate estimate_of_sample(uint64_t weight, uint64_t truth)
{
    return (struct estimate){weight, (double)weight * (double)(weight - MIN(truth, weight))};
}

static inline void estimate_add(struct estimate *sum, struct estimate more)
{
    sum->value += more.value;
    sum->variance += more.variance;
}
