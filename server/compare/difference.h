/* One rate on both sides of a comparison, and how surely it has changed. */
#pragma once

#include <math.h>

#include "compare/comparison.h"
#include "compare/patterns.h"

/* The chance of noise alone passing any test of one family: the total, the functions' costs, the changes that
 * cancel, the latencies, or the values. */
#define FAMILY_P_VALUE 0.01

struct difference {
    double rates[SIDES];
    double margin;  /* See rates_margin. */
    double p_value; /* Of this rate alone, but of all the ways in which it was tested. */

    /* Only where it was tested over time: */
    struct spike spike;
    bool is_trend;
    bool is_large; /* Enough to be told, if it is significant. */
};

/* The arrays are by slice. This tests the means alone. */
struct difference difference_of_means(const struct comparison *comparison, const double *amounts,
                                      const double *exposures, struct sampling sampling);

/* The same where the amounts or the exposures are estimated counts, with the `doubt` of estimates_doubt. One
 * side can then be far noisier than the other, which would pass for a spike. */
struct difference difference_of_estimates(const struct comparison *comparison, const double *amounts,
                                          const double *exposures, struct sampling sampling, double doubt);

/* This tests for a spike and a trend too. */
struct difference difference_over_time(const struct comparison *comparison, const double *amounts,
                                       const double *exposures, struct sampling sampling);

/* For a part of the metric: this tests its share of the whole too, and says whether it is large. */
struct difference difference_of_cost(const struct comparison *comparison, const double *costs);

/* Of that part for each unit of something else, such as its calls, which have that doubt. */
struct difference difference_per(const struct comparison *comparison, const double *costs,
                                 const double *exposures, double doubt);

static inline double difference_size(struct difference difference)
{
    return difference.rates[CURRENT] - difference.rates[BASE];
}

/* The logarithm of a ratio. */
static inline double growth(const double rates[SIDES])
{
    return log(rates[CURRENT] / rates[BASE]);
}

/* Whether the change lies in one stretch of time, with the rest of that side unchanged. */
bool difference_has_spike(const struct difference *difference);

/* Infinite from a base of 0. */
double difference_share(struct difference difference);
