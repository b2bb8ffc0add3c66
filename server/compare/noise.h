/* Tells a change in a rate from noise, by how much the rate varies between slices of time. docs/compare.md
 * gives the method. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define LEAST_SLICES 4

/* Some amount for each unit of exposure: CPU time for each second, say, or cache hits for each look-up. */
struct rate {
    double value, exposure;
    double variance, freedom; /* Of the value. With too few slices it has no degrees of freedom. */
};

/* The slices are in order of time. Those with no exposure add to the amount, and say nothing of the noise. */
struct rate rate_estimate(const double *amounts, const double *exposures, size_t count);

/* The chance that noise alone would part the two this far, by Welch's test; 1 if either has too few slices.
 * The variance of their difference is taken to be at least `least_variance`. */
double rates_p_value(struct rate one, struct rate other, double least_variance);

/* That of a difference between two samplers, each of whose samples adds `quantum` to the rate of the `whole`.
 */
double rates_sampling_variance(struct rate one, struct rate other, double whole, double quantum);

/* Both tails of Student's distribution. */
double student_p_value(double t, unsigned freedom);
