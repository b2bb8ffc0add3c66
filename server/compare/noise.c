#include "compare/noise.h"

#include <math.h>

/* Slices that are more alike than this would leave a handful of them no power at all. */
#define MOST_CORRELATION 0.8

struct rate rate_estimate(const double *amounts, const double *exposures, size_t count)
{
    double sum = 0, exposure = 0, slices = 0;
    for (size_t i = 0; i < count; i++) {
        sum += amounts[i];
        exposure += exposures[i];
        slices += exposures[i] > 0;
    }
    struct rate rate = {.value = exposure > 0 ? sum / exposure : 0, .exposure = exposure};
    if (slices < LEAST_SLICES)
        return rate;

    double squares = 0, products = 0, previous = 0;
    for (size_t i = 0; i < count; i++) {
        double residual = amounts[i] - rate.value * exposures[i];
        squares += residual * residual;
        products += residual * previous;
        previous = exposures[i] > 0 ? residual : previous;
    }
    /* A drifting machine makes neighbours alike, and then the slices are worth fewer than they are. */
    double alike = squares > 0 ? products / squares : 0;
    alike += (1 + 3 * alike) / slices; /* Kendall's correction: few slices understate it. */
    alike = fmin(fmax(alike, 0), MOST_CORRELATION);
    rate.variance = squares * slices / (slices - 1) / (exposure * exposure) * (1 + alike) / (1 - alike);
    rate.freedom = (slices - 1) * (1 - alike * alike) / (1 + alike * alike);
    return rate;
}

double rates_p_value(struct rate one, struct rate other, double least_variance)
{
    if (one.freedom == 0 || other.freedom == 0 || one.value == other.value)
        return 1;
    double variance = one.variance + other.variance;
    double freedom = variance <= least_variance ? one.freedom + other.freedom
                                                : 1 / (pow(one.variance / variance, 2) / one.freedom +
                                                       pow(other.variance / variance, 2) / other.freedom);
    return student_p_value((other.value - one.value) / sqrt(fmax(variance, least_variance)),
                           (unsigned)fmax(freedom, 1));
}

double rates_sampling_variance(struct rate one, struct rate other, double whole, double quantum)
{
    if (one.exposure <= 0 || other.exposure <= 0 || whole <= 0)
        return 0;
    double pooled =
        (one.value * one.exposure + other.value * other.exposure) / (one.exposure + other.exposure);
    return fmax(quantum * pooled * (1 - pooled / whole), 0) * (1 / one.exposure + 1 / other.exposure);
}

/* The finite series for whole degrees of freedom: Abramowitz and Stegun, 26.7.3 and 26.7.4. */
double student_p_value(double t, unsigned freedom)
{
    double angle = atan(fabs(t) / sqrt(freedom)), cosine = cos(angle);
    bool is_odd = freedom % 2;
    double sum = 0, term = is_odd ? cosine : 1;
    for (unsigned power = is_odd; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cosine * cosine * (power + 1) / (power + 2);
    }
    return fmax(1 - (is_odd ? M_2_PI * (angle + sin(angle) * sum) : sin(angle) * sum), 0);
}
