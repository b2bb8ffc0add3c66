#include "compare/difference.h"

#include <math.h>

/* Each way of testing takes a part of the chance of a false alarm: a half, a quarter and two eighths. */
#define MEANS_WEIGHT 2
#define SHARE_WEIGHT 4
#define PATTERN_WEIGHT 8

/* A short spike must be this much of the whole while it lasts. Every service has small jobs that run now and
 * then. */
#define SHORT_SPIKE_SHARE 0.25
#define LEAST_SPIKE_OF_WHOLE 0.02
/* A spike of this ratio is large, however little it moves the mean. */
#define LARGE_SPIKE_RATIO 2
/* So is a steady rise in a gauge by this much of the whole, since a leak has no end. */
#define LEAST_LEAK_OF_WHOLE 0.001

#define NORMAL_95 1.645

static void estimate(const struct comparison *comparison, const double *amounts, const double *exposures,
                     struct rate rates[SIDES])
{
    size_t first = comparison->sides[BASE].extents->len;
    bool in_order = comparison_is_in_time(comparison);
    rates[BASE] = rate_estimate(amounts, exposures, first, in_order);
    rates[CURRENT] =
        rate_estimate(amounts + first, exposures + first, comparison->slice_count - first, in_order);
}

static struct difference test_means(const struct comparison *comparison, const struct rate apart[SIDES],
                                    const struct sampling *sampling)
{
    struct rate rates[SIDES] = {apart[BASE], apart[CURRENT]};
    if (comparison->pairs)
        rates_pair(rates, comparison->pairs);
    return (struct difference){
        {rates[BASE].value, rates[CURRENT].value},
        rates_margin(rates, sampling) +
            (comparison->has_unlike_runs ? NORMAL_95 * sampling->bias * rates[BASE].value : 0),
        rates_p_value(rates, sampling),
        .spike.p_value = 1};
}

struct difference difference_of_means(const struct comparison *comparison, const double *amounts,
                                      const double *exposures, struct sampling sampling)
{
    struct rate rates[SIDES];
    estimate(comparison, amounts, exposures, rates);
    sampling.is_only_noise &= sampling.quantum > 0;
    return test_means(comparison, rates, &sampling);
}

struct difference difference_of_estimates(const struct comparison *comparison, const double *amounts,
                                          const double *exposures, struct sampling sampling, double doubt)
{
    struct difference difference = difference_of_means(comparison, amounts, exposures, sampling);
    if (doubt == 0)
        return difference;
    sampling.bias = hypot(sampling.bias, doubt);
    sampling.is_only_noise = false;
    difference.p_value =
        fmax(difference.p_value, difference_of_means(comparison, amounts, exposures, sampling).p_value);
    difference.margin =
        hypot(difference.margin, NORMAL_95 * doubt * fmax(difference.rates[BASE], difference.rates[CURRENT]));
    return difference;
}

static struct difference test_over_time(const struct comparison *comparison, const double *amounts,
                                        const double *exposures, struct sampling sampling, double least_spike)
{
    struct rate rates[SIDES];
    estimate(comparison, amounts, exposures, rates);
    struct difference difference = test_means(comparison, rates, &sampling);
    difference.p_value *= MEANS_WEIGHT;
    if (!comparison_is_in_time(comparison) || comparison->has_unlike_runs)
        return difference;

    struct spike spike = spike_find(rates, comparison->sides, &sampling);
    if (spike.share >= SHORT_SPIKE_SHARE || fabs(spike.rate - rates[!spike.side].value) >= least_spike)
        difference.spike = spike;
    double trend = trend_p_value(rates, comparison->sides) * PATTERN_WEIGHT;
    /* A spike at the end of the range gives a slope too. */
    difference.is_trend =
        trend < FAMILY_P_VALUE && !(difference_has_spike(&difference) && difference.spike.share < 0.5);
    difference.p_value = fmin(difference.p_value, fmin(trend, difference.spike.p_value * PATTERN_WEIGHT));
    return difference;
}

struct difference difference_over_time(const struct comparison *comparison, const double *amounts,
                                       const double *exposures, struct sampling sampling)
{
    return test_over_time(comparison, amounts, exposures, sampling, 0);
}

/* Traffic and the machine's speed move all costs alike, and so leave a share far less noisy than a cost. But
 * a share also moves when something else has changed. */
static double share_p_value(const struct comparison *comparison, const double *costs, struct difference cost)
{
    double own = log(cost.rates[CURRENT] / cost.rates[BASE]),
           rest = log((comparison->totals[CURRENT][0] - cost.rates[CURRENT]) /
                      (comparison->totals[BASE][0] - cost.rates[BASE]));
    if (comparison->is_gauge || !(rest / own > -1 && rest / own < 0.5) ||
        fabs(own - rest) < log1p(comparison->least_change))
        return 1;
    struct sampling sampling = comparison->sampling;
    sampling.whole = 1;
    return test_over_time(comparison, costs, comparison->wholes, sampling, INFINITY).p_value / MEANS_WEIGHT;
}

static bool is_large(const struct comparison *comparison, struct difference cost)
{
    double spike_ratio = cost.spike.rate / cost.rates[!cost.spike.side];
    return fabs(difference_share(cost)) >= comparison->least_change ||
           (cost.spike.p_value * PATTERN_WEIGHT <= cost.p_value && cost.p_value < FAMILY_P_VALUE &&
            (spike_ratio >= LARGE_SPIKE_RATIO || spike_ratio <= 1.0 / LARGE_SPIKE_RATIO)) ||
           (comparison->is_gauge && cost.is_trend &&
            difference_size(cost) >= LEAST_LEAK_OF_WHOLE * comparison->totals[BASE][0]);
}

struct difference difference_of_cost(const struct comparison *comparison, const double *costs)
{
    double whole = fmin(fabs(comparison->totals[BASE][0]), fabs(comparison->totals[CURRENT][0]));
    struct sampling sampling = comparison->sampling;
    sampling.bias = comparison_bias(comparison);
    struct difference cost =
        test_over_time(comparison, costs, comparison->exposures, sampling, LEAST_SPIKE_OF_WHOLE * whole);
    cost.p_value = fmin(fmin(cost.p_value, share_p_value(comparison, costs, cost) * SHARE_WEIGHT), 1);
    cost.is_large = is_large(comparison, cost);
    return cost;
}

struct difference difference_per(const struct comparison *comparison, const double *costs,
                                 const double *exposures, double doubt)
{
    struct sampling sampling = {.quantum = comparison->sampling.quantum,
                                .is_only_noise = comparison->sampling.is_only_noise};
    struct difference each = doubt > 0
                                 ? difference_of_estimates(comparison, costs, exposures, sampling, doubt)
                                 : difference_over_time(comparison, costs, exposures, sampling);
    each.is_large = fabs(difference_share(each)) >= comparison->least_change;
    return each;
}

bool difference_has_spike(const struct difference *difference)
{
    /* A quiet stretch of the base only means that the change had begun before its end. */
    bool is_lull = difference->spike.side == BASE && difference->spike.rate < difference->rates[CURRENT];
    return difference->spike.is_apart && !is_lull &&
           difference->spike.p_value * PATTERN_WEIGHT < FAMILY_P_VALUE;
}

double difference_share(struct difference difference)
{
    return difference_size(difference) == 0 ? 0 : difference_size(difference) / fabs(difference.rates[BASE]);
}
