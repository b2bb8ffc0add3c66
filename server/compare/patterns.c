#include "compare/patterns.h"

#include <math.h>

/* Noise can fill one short slice, as when a single upload holds a burst. A longer one averages that out. */
#define LEAST_LONE_SLICE_MS (5 * MINUTE_MS)
/* A spike stands apart if the rest of its side is so many standard errors from it, and has under a third of
 * its excess. */
#define APART_ERRORS 4
/* A line must leave no more than this of the variance that a step between the sides leaves. */
#define LINE_ADVANTAGE 0.9
#define WANDER_SLICES 8

struct stretch {
    size_t first, end;
    double excess, exposure; /* The excess is over the other side's rate, in the direction of the change. */
};

static double excess_at(const struct rate *rate, const struct rate *other, size_t slice)
{
    return copysign(1, rate->value - other->value) *
           (rate->amounts[slice] - other->value * rate->exposures[slice]);
}

/* By least squares. */
static struct stretch find_stretch(const struct rate *rate, const struct rate *other)
{
    struct stretch best = {0};
    double best_fit = 0;
    for (size_t first = 0; first < rate->count; first++)
        for (struct stretch next = {first, .end = first}; next.end < rate->count;) {
            next.excess += excess_at(rate, other, next.end);
            next.exposure += rate->exposures[next.end++];
            if (next.excess > 0 && next.exposure > 0 &&
                next.excess * next.excess > best_fit * next.exposure) {
                best = next;
                best_fit = next.excess * next.excess / next.exposure;
            }
        }
    return best;
}

/* What is left if its highest slice is lowered to the next. */
static double excess_without_peak(const struct rate *rate, const struct rate *other, struct stretch stretch)
{
    double highest = 0, next = 0;
    for (size_t slice = stretch.first; slice < stretch.end; slice++) {
        next = fmax(next, fmin(highest, excess_at(rate, other, slice)));
        highest = fmax(highest, excess_at(rate, other, slice));
    }
    return stretch.excess - (highest - next);
}

/* Of the mean of `count` of the side's slices, if they were as noisy as the other side's. */
static double stretch_variance(const struct rate rates[SIDES], const struct slices slices[SIDES],
                               enum side side, double count)
{
    const struct rate *rate = &rates[side], *other = &rates[!side];
    double smaller = fmax(other->exposure / other->slices / (rate->exposure / rate->slices),
                          (double)slices[!side].step_ms / (double)slices[side].step_ms);
    return fmax(smaller, 1) * fmin(other->slice_variance, other->variance * other->slices / count);
}

static double least_variance(const struct rate rates[SIDES], const struct sampling *sampling, enum side side,
                             double value, double exposure)
{
    double values[SIDES], exposures[SIDES];
    values[side] = value;
    exposures[side] = exposure;
    values[!side] = rates[!side].value;
    exposures[!side] = rates[!side].exposure;
    /* The whole has spikes too. */
    struct sampling unbounded = *sampling;
    unbounded.whole = 0;
    return sampling_variance(&unbounded, values, exposures);
}

static bool stands_apart(const struct rate rates[SIDES], const struct slices slices[SIDES],
                         const struct sampling *sampling, struct spike spike, struct stretch stretch)
{
    const struct rate *rate = &rates[spike.side], *other = &rates[!spike.side];
    double count = (double)(stretch.end - stretch.first), rest = rate->exposure - stretch.exposure;
    if (spike.share > 0.9)
        return false;
    double inside = stretch.excess / stretch.exposure,
           outside = (fabs(rate->value - other->value) * rate->exposure - stretch.excess) / rest;
    double variance = stretch_variance(rates, slices, spike.side, count) +
                      stretch_variance(rates, slices, spike.side, (double)rate->count - count);
    double least = least_variance(rates, sampling, spike.side, spike.rate, fmin(stretch.exposure, rest));
    return outside < inside / 3 && inside - outside > APART_ERRORS * sqrt(fmax(variance, least));
}

struct spike spike_find(const struct rate rates[SIDES], const struct slices slices[SIDES],
                        const struct sampling *sampling)
{
    enum side side = rates[CURRENT].variance >= rates[BASE].variance ? CURRENT : BASE;
    const struct rate *rate = &rates[side], *other = &rates[!side];
    struct stretch stretch = {0};
    if (rate->slices >= LEAST_SLICES && other->slices >= LEAST_SLICES)
        stretch = find_stretch(rate, other);
    if (stretch.end == 0)
        return (struct spike){.p_value = 1};

    const struct extent *extents = (const struct extent *)slices[side].extents->data;
    double sign = copysign(1, rate->value - other->value);
    struct spike spike = {side,
                          {extents[stretch.first].from_ms, extents[stretch.end - 1].until_ms},
                          other->value + sign * stretch.excess / stretch.exposure,
                          .share = stretch.exposure / rate->exposure};
    spike.is_apart = stands_apart(rates, slices, sampling, spike, stretch);

    bool has_start_up = stretch.first == 0 && extents[0].health[HEALTH_RUNS_BEGUN] > 0;
    double excess = slices[side].step_ms < LEAST_LONE_SLICE_MS || has_start_up
                        ? excess_without_peak(rate, other, stretch)
                        : stretch.excess;
    double rise = excess / stretch.exposure, tried = (double)rate->count * (double)(rate->count + 1) / 2;
    double variance =
        stretch_variance(rates, slices, side, (double)(stretch.end - stretch.first)) + other->variance;
    double least = least_variance(rates, sampling, side, other->value + sign * rise, stretch.exposure);
    spike.p_value = fmin(tried * noise_p_value(rise, variance, other->freedom, least), 1);
    return spike;
}

/* The slices of both sides, one after the other. */
struct point {
    double time_ms, value, exposure;
    double side_value; /* The mean of its side. */
};

static GArray *points_of(const struct rate rates[SIDES], const struct slices slices[SIDES])
{
    GArray *points = g_array_new(false, false, sizeof(struct point));
    for (enum side side = BASE; side < SIDES; side++)
        for (size_t i = 0; i < rates[side].count; i++) {
            const struct extent *extent = &g_array_index(slices[side].extents, struct extent, i);
            double exposure = rates[side].exposures[i];
            struct point point = {((double)extent->from_ms + (double)extent->until_ms) / 2,
                                  rates[side].amounts[i] / exposure, exposure, rates[side].value};
            if (exposure > 0)
                g_array_append_val(points, point);
        }
    return points;
}

/* By least squares, with each slice weighted by its exposure. */
static double slope_p_value(const struct point *points, size_t count)
{
    double exposure = 0, middle_ms = 0, mean = 0, spread = 0, slope = 0;
    for (const struct point *point = points; point < points + count; point++) {
        exposure += point->exposure;
        middle_ms += (point->time_ms - middle_ms) * point->exposure / exposure;
        mean += (point->value - mean) * point->exposure / exposure;
    }
    for (const struct point *point = points; point < points + count; point++) {
        spread += pow(point->time_ms - middle_ms, 2) * point->exposure;
        slope += (point->time_ms - middle_ms) * (point->value - mean) * point->exposure;
    }
    slope /= spread;

    double squares = 0, products = 0, previous = 0, step_squares = 0;
    for (const struct point *point = points; point < points + count; point++) {
        double residual =
            (point->value - mean - slope * (point->time_ms - middle_ms)) * sqrt(point->exposure);
        squares += residual * residual;
        products += residual * previous;
        previous = residual;
        step_squares += pow(point->value - point->side_value, 2) * point->exposure;
    }
    if (!(squares < LINE_ADVANTAGE * step_squares))
        return 1;
    double freedom = (double)count - 2, variance = squares / freedom / spread;
    /* A wander passes for a line more easily than for a step, so few slices are taken to be more alike. */
    products += WANDER_SLICES * squares / (double)count;
    variance *= noise_inflation(squares, products, (double)count, 2, &freedom);
    return noise_p_value(slope, variance, freedom, 0);
}

bool sides_are_in_order(const struct slices slices[SIDES])
{
    const struct extent *base = &slices[BASE].whole;
    /* The base's last upload may reach a little way into the other side. */
    return slices[CURRENT].whole.from_ms >= base->until_ms - (base->until_ms - base->from_ms) / LEAST_SLICES;
}

double trend_p_value(const struct rate rates[SIDES], const struct slices slices[SIDES])
{
    if (fmin(rates[BASE].slices, rates[CURRENT].slices) < LEAST_SLICES || !sides_are_in_order(slices))
        return 1;
    g_autoptr(GArray) points = points_of(rates, slices);
    return slope_p_value((const struct point *)points->data, points->len);
}
