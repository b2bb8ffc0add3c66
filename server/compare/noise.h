/* Tells a change in a rate from noise, by how much the rate varies between slices.
 * docs/reference/comparisons.md gives the method. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* With fewer, a side's noise is assumed and not measured. */
#define LEAST_SLICES 4
/* The coefficient of variation that is assumed for a side with too few slices. */
#define ASSUMED_NOISE 0.1

enum side {
    BASE,
    CURRENT,
    SIDES
};

/* Some amount for each unit of exposure: CPU time for each second, say, or cache hits for each look-up. */
struct rate {
    const double *amounts, *exposures; /* By slice. */
    size_t count;
    double value, exposure;
    double slices;            /* Those with some exposure. */
    double slice_variance;    /* Of one slice's rate. */
    double variance, freedom; /* Of the value. */
};

/* Borrows the arrays. Slices with no exposure add to the amount, and say nothing of the noise. Those that are
 * `in_order` of time are allowed to be like their neighbours. */
struct rate rate_estimate(const double *amounts, const double *exposures, size_t count, bool in_order);

/* Takes out of their variances what the two have in common, such as a day's wave of traffic. `pairs` has, for
 * each of the current side's slices, one of the base's or a number past them. */
void rates_pair(struct rate rates[SIDES], const uint32_t *pairs);

/* What is known of the noise beforehand. Zeroed, the amounts are exact. */
struct sampling {
    double quantum; /* What one sample adds to an amount. */
    double whole;   /* The rate that all samples share out, if that is exact; otherwise 0. */
    /* Not 0 for a gauge whose samples last, so that more time does not make more of them. */
    double processes[SIDES];
    bool shares_samples; /* Those are the same processes on both sides. */
    double bias;         /* The standard deviation of a share by which whole sides differ for no reason. */
    bool is_only_noise;  /* The slices have nothing to add. */
};

/* Of the difference between two rates, from sampling alone. */
double sampling_variance(const struct sampling *sampling, const double values[SIDES],
                         const double exposures[SIDES]);

/* The chance that noise alone would part the two this far. */
double rates_p_value(const struct rate rates[SIDES], const struct sampling *sampling);

/* With 95% confidence their true difference is not this much above the measured one, and likewise not below.
 * Infinite if their noise cannot be measured. */
double rates_margin(const struct rate rates[SIDES], const struct sampling *sampling);

/* Of a difference with that variance, which was measured with so many degrees of freedom and is taken to be
 * at least `least_variance`. */
double noise_p_value(double difference, double variance, double freedom, double least_variance);

/* By how much to multiply the variance of a mean of `count` residuals, given the sums of their squares and of
 * the products of neighbours, and how many parameters were fitted. It lowers *freedom to match. */
double noise_inflation(double squares, double products, double count, unsigned fitted, double *freedom);

/* Both tails of Student's distribution. */
double student_p_value(double t, unsigned freedom);
