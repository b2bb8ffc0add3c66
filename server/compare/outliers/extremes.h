/* Which of some measures lie further from the others than those lie from each other. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* With fewer, there is no rest to be unlike. */
#define LEAST_MEASURES 3

struct member_measure {
    double value;    /* The logarithm of a ratio. */
    double variance; /* From its own noise, as opposed to true differences. */

    /* Set by extremes_find: */
    double deviation; /* From the median. */
    bool is_extreme;
};

struct extremes_test {
    double p_value;     /* About the chance that any of some normal measures is marked. */
    double least_ratio; /* To the median, either way. */
    /* A few measures can agree by luck. So their standard deviation is pooled with this one, as if it came
     * from so many more, unless theirs is the larger. */
    double prior_spread, prior_freedom;
};

/* Rosner's generalised ESD test, on at least LEAST_MEASURES. */
void extremes_find(struct member_measure *measures, size_t count, struct extremes_test test);

/* Sorts them. 0 if there are none. */
double quantile_of(double *values, size_t count, double share);

static inline double median_of(double *values, size_t count)
{
    return quantile_of(values, count, 0.5);
}
