#include "compare/noise.h"

#include <math.h>

#include "base/arena.h"

/* A variance that is doubled is trusted as if it had this many degrees of freedom. With only one or two, no
 * change would be significant, however large. */
#define TRUSTED_FREEDOM 10
/* Past this, Student's distribution is all but normal. */
#define MOST_FREEDOM 200
#define LEAST_PAIRS 10

double noise_inflation(double squares, double products, double count, unsigned fitted, double *freedom)
{
    double alike = squares > 0 ? products / squares : 0;
    alike += (fitted + (2 + fitted) * alike) / count; /* Few slices understate it: Kendall's correction. */
    /* However alike they are, they count as two. */
    alike = fmin(fmax(alike, 0), (count - 2) / (count + 2));
    *freedom *= (1 - alike * alike) / (1 + alike * alike);
    return (1 + alike) / (1 - alike);
}

struct rate rate_estimate(const double *amounts, const double *exposures, size_t count, bool in_order)
{
    struct rate rate = {amounts, exposures, .count = count};
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += amounts[i];
        rate.exposure += exposures[i];
        rate.slices += exposures[i] > 0;
    }
    rate.value = rate.exposure > 0 ? sum / rate.exposure : 0;
    if (rate.slices < 2)
        return rate;

    double squares = 0, products = 0, previous = 0;
    for (size_t i = 0; i < count; i++) {
        double residual = amounts[i] - rate.value * exposures[i];
        squares += residual * residual;
        products += residual * previous;
        previous = exposures[i] > 0 ? residual : previous;
    }
    rate.freedom = rate.slices - 1;
    rate.variance = squares * rate.slices / rate.freedom / (rate.exposure * rate.exposure);
    rate.slice_variance = rate.variance * rate.slices;
    if (in_order)
        rate.variance *= noise_inflation(squares, products, rate.slices, 1, &rate.freedom);
    return rate;
}

void rates_pair(struct rate rates[SIDES], const uint32_t *pairs)
{
    const struct rate *base = &rates[BASE], *current = &rates[CURRENT];
    if (base->value <= 0 || current->value <= 0)
        return;
    SCOPED_ARENA(scratch);
    double *gaps = ARENA_NEW(&scratch, double, current->count),
           *weights = ARENA_NEW(&scratch, double, current->count);
    for (size_t i = 0; i < current->count; i++) {
        if (pairs[i] >= base->count || base->exposures[pairs[i]] == 0)
            continue;
        weights[i] = current->exposures[i];
        gaps[i] = current->amounts[i] / current->value -
                  base->amounts[pairs[i]] / base->exposures[pairs[i]] / base->value * weights[i];
    }
    /* The mean gap is not 0 as far as the sides cover different times. */
    struct rate gap = rate_estimate(gaps, weights, current->count, true);
    double left = (gap.variance + gap.value * gap.value) /
                  (base->variance / pow(base->value, 2) + current->variance / pow(current->value, 2));
    for (enum side side = BASE; side < SIDES && gap.slices >= LEAST_PAIRS && left < 0.5; side++) {
        rates[side].variance *= left;
        rates[side].freedom = gap.freedom / 2;
    }
}

double sampling_variance(const struct sampling *sampling, const double values[SIDES],
                         const double exposures[SIDES])
{
    if (sampling->shares_samples)
        return sampling->quantum * fabs(values[CURRENT] - values[BASE]) / sampling->processes[CURRENT];
    const double *sizes = sampling->processes[BASE] > 0 ? sampling->processes : exposures;
    /* This mean makes it a test of square roots, which holds for a few samples too. */
    double mean = pow((sqrt(fabs(values[BASE])) + sqrt(fabs(values[CURRENT]))) / 2, 2);
    double rest = sampling->whole > 0 ? fmax(1 - mean / sampling->whole, 0) : 1;
    return sampling->quantum * mean * rest * (1 / sizes[BASE] + 1 / sizes[CURRENT]);
}

static unsigned whole_freedom(double freedom)
{
    return (unsigned)fmin(fmax(freedom, 1), MOST_FREEDOM);
}

double noise_p_value(double difference, double variance, double freedom, double least_variance)
{
    if (difference == 0)
        return 1;
    double measured =
        student_p_value(difference / sqrt(fmax(variance, least_variance)), whole_freedom(freedom));
    return freedom >= TRUSTED_FREEDOM
               ? measured
               : fmin(measured, student_p_value(difference / sqrt(fmax(2 * variance, least_variance)),
                                                TRUSTED_FREEDOM));
}

/* Welch and Satterthwaite's, for the sum of two variances. */
static double joint_freedom(const struct rate rates[SIDES], const double variances[SIDES], double least)
{
    double sum = variances[BASE] + variances[CURRENT];
    if (sum <= least)
        return rates[BASE].slices + rates[CURRENT].slices - 2;
    return 1 / (pow(variances[BASE] / sum, 2) / rates[BASE].freedom +
                pow(variances[CURRENT] / sum, 2) / rates[CURRENT].freedom);
}

static double least_variance_of(const struct rate rates[SIDES], const struct sampling *sampling)
{
    return sampling_variance(sampling, (double[]){rates[BASE].value, rates[CURRENT].value},
                             (double[]){rates[BASE].exposure, rates[CURRENT].exposure});
}

static bool are_measured(const struct rate rates[SIDES])
{
    return rates[BASE].slices >= LEAST_SLICES && rates[CURRENT].slices >= LEAST_SLICES;
}

/* Noise mostly grows with a rate. Where both are well above 0, a test of their ratio allows for that. */
static bool suit_ratio(const struct rate rates[SIDES])
{
    return rates[BASE].value > 2 * sqrt(rates[BASE].variance) &&
           rates[CURRENT].value > 2 * sqrt(rates[CURRENT].variance);
}

double rates_p_value(const struct rate rates[SIDES], const struct sampling *sampling)
{
    double difference = rates[CURRENT].value - rates[BASE].value;
    if (rates[BASE].slices == 0 || rates[CURRENT].slices == 0 || difference == 0)
        return 1;
    double least = least_variance_of(rates, sampling), variances[SIDES];
    if (sampling->is_only_noise)
        return noise_p_value(difference, least, MOST_FREEDOM, 0);

    bool by_ratio = suit_ratio(rates);
    double logarithmic_mean = by_ratio ? difference / log(rates[CURRENT].value / rates[BASE].value) : 0;
    for (enum side side = BASE; side < SIDES; side++) {
        const struct rate *rate = &rates[side];
        variances[side] = rate->slices >= LEAST_SLICES
                              ? rate->variance
                              : fmax(2 * rate->variance, pow(ASSUMED_NOISE * rate->value, 2));
        variances[side] *= by_ratio ? pow(logarithmic_mean / rate->value, 2) : 1;
    }
    double variance = variances[BASE] + variances[CURRENT] +
                      pow(sampling->bias * (by_ratio ? logarithmic_mean : rates[BASE].value), 2);
    return are_measured(rates)
               ? noise_p_value(difference, variance, joint_freedom(rates, variances, least), least)
               : noise_p_value(difference, variance + least, TRUSTED_FREEDOM, 0);
}

/* The t that leaves 5% in each tail, by bisection. */
static double student_quantile(unsigned freedom)
{
    double low = 1.6, high = 6.4;
    while (high - low > 0.005) {
        double middle = (low + high) / 2;
        *(student_p_value(middle, freedom) > 0.1 ? &low : &high) = middle;
    }
    return high;
}

double rates_margin(const struct rate rates[SIDES], const struct sampling *sampling)
{
    if (rates[BASE].slices == 0 || rates[CURRENT].slices == 0)
        return INFINITY;
    double least = least_variance_of(rates, sampling);
    if (sampling->is_only_noise)
        return student_quantile(MOST_FREEDOM) * sqrt(least);
    if (!are_measured(rates))
        return INFINITY;
    const double variances[] = {rates[BASE].variance, rates[CURRENT].variance};
    return student_quantile(whole_freedom(joint_freedom(rates, variances, least))) *
           sqrt(fmax(variances[BASE] + variances[CURRENT], least));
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
