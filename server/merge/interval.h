/* The 95% interval of a sum that was estimated from samples.
 *
 * Variances add and average just as their values do. For a gauge that errs on the wide side: it is exact when
 * the same samples stay live throughout, which is the worst case. NaN stands for a variance that is not
 * known, and so spreads to every sum that it is part of. */
#pragma once

#include "base/amount.h"

struct interval {
    amount low, high;
};

/* What a sample stands for, on average over a sum; 0 if that is not known. The value has `decimals` places,
 * as have all results. The variance is of the whole unit. */
double interval_mean_weight(amount value, unsigned decimals, double variance);

/* `usual_weight` is the mean weight of the whole of which the value is a part. False if the variance is not
 * known, or there is no sample to go by. */
bool interval_find(amount value, unsigned decimals, double variance, double usual_weight,
                   struct interval *out);
