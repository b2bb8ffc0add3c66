#include "merge/interval.h"

#include <math.h>

#define LARGEST_END 0x1p120

/* Of the gamma distribution with this mean and variance, by Wilson and Hilferty's cube root. */
static double gamma_quantile(double mean, double variance, double normal_quantile)
{
    double spread = sqrt(variance) / (3 * mean);
    return mean * pow(MAX(1 - spread * spread + normal_quantile * spread, 0), 3);
}

/* Up to three digits: the rest would differ between a rollup and its uploads, and say nothing. */
static amount round_margin(double margin)
{
    double unit = pow(10, MAX(floor(log10(MAX(margin, 1))) - 2, 0));
    return (amount)ceil(margin / unit) * (amount)unit;
}

double interval_mean_weight(amount value, unsigned decimals, double variance)
{
    double scale = (double)amount_power_of_ten(decimals);
    return value > 0 && variance > 0 ? variance * scale * scale / (double)value : 0;
}

/* Fay and Feuer's, for a weighted sum of Poisson counts. Unlike the normal interval it holds for a few
 * samples, since its upper end allows for one more, of the largest weight. Weights grow as a program runs, so
 * that is taken to be twice the mean. A part whose own samples are light may still have been missed by heavy
 * ones. */
bool interval_find(amount value, unsigned decimals, double variance, double usual_weight,
                   struct interval *out)
{
    if (value <= 0 || !isfinite(variance))
        return false;
    double mean = (double)value, own_weight = interval_mean_weight(value, decimals, variance);
    double weight = MAX(2 * own_weight, usual_weight);
    variance = own_weight * mean;
    double low = gamma_quantile(mean, variance, -NORMAL_QUANTILE);
    double high = gamma_quantile(mean + weight, variance + weight * weight, NORMAL_QUANTILE);
    if (high > LARGEST_END)
        return false;
    *out = (struct interval){MAX(value - round_margin(mean - low), 0), value + round_margin(high - mean)};
    return true;
}

bool interval_is_usable(double value, double variance)
{
    return value + NORMAL_QUANTILE * sqrt(variance) < LARGEST_END;
}

struct interval interval_normal(amount value, double variance, amount least)
{
    amount margin = round_margin(NORMAL_QUANTILE * sqrt(variance));
    return (struct interval){MAX(value - margin, least), value + margin};
}
