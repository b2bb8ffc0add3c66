/* The 95% interval of a sum that was estimated from samples.
 *
 * Variances add and average just as their values do. For a gauge that errs on the wide side: it is exact when
 * the same samples stay live throughout, which is the worst case. NaN stands for a variance that is not
 * known, and so spreads to every sum that it is part of. */
#pragma once

#include "base/amount.h"

/* How many standard deviations it reaches to each side, if the error is normal. */
#define NORMAL_QUANTILE 1.959964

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

/* Whether interval_normal can take these: the variance is known, and neither end would be out of range. */
bool interval_is_usable(double value, double variance);

/* For a whole number whose error is about normal, and which is known to be no less than `least`. */
struct interval interval_normal(amount value, double variance, amount least);
