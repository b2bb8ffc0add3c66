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

/* The value has `decimals` places, as has the result; the variance is of the whole unit. False if the
 * variance is not known, or there is no sample to go by. */
bool interval_find(amount value, unsigned decimals, double variance, struct interval *out);
