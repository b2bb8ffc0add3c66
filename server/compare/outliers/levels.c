#include "compare/outliers/levels.h"

#include <math.h>

#include "base/query_budget.h"

static const struct extremes_test whole_test = {OUTLIER_P_VALUE, .least_ratio = 1.25, .prior_spread = 0.15,
                                                .prior_freedom = 4};
/* There are four, and each member's own level is taken out of them. */
static const struct extremes_test part_test = {OUTLIER_P_VALUE / 4, .least_ratio = 1.6, .prior_spread = 0.08,
                                               .prior_freedom = 12};

#define FLOOR_SAMPLES 10
/* With fewer, a member cannot be shown to be like the rest. */
#define LEAST_SAMPLES 100

void assessment_add(struct assessment *assessment, const struct member_measure *measure)
{
    bool is_further = fabs(measure->deviation) > fabs(assessment->deviation);
    if (measure->is_extreme == assessment->is_outlier ? is_further : measure->is_extreme)
        assessment->deviation = measure->deviation;
    assessment->is_outlier |= measure->is_extreme;
}

struct member_measure measure_ratio(double value, double expected, double quantum, double floor)
{
    floor += FLOOR_SAMPLES * quantum;
    value = fmax(value, 0);
    expected = fmax(expected, 0);
    return (struct member_measure){log((value + floor) / (expected + floor)),
                                   .variance = quantum * (expected + quantum) / pow(expected + floor, 2)};
}

static struct member_measure measure_cell(const struct fleet *fleet, struct cell cell)
{
    return measure_ratio(cell.value, cell.expected, fleet_quantum(fleet, cell), 0);
}

/* How much the typical member's ratio varies over time, for one unit of exposure. A host that ran for a
 * minute may have met a burst that the others have averaged out. */
static double find_unit_variance(const struct fleet *fleet)
{
    SCOPED_ARENA(scratch);
    double *variances = ARENA_NEW(&scratch, double, fleet->members->len);
    size_t count = 0;
    for (size_t i = 0; i < fleet->members->len; i++) {
        const struct member *member = fleet_member(fleet, i);
        double level = measure_cell(fleet, member_sum(member, fleet_all_slices(fleet))).value;
        double squares = 0, slices = 0;
        for (const struct cell *cell = member->cells; cell < member->cells + fleet->slice_count; cell++) {
            squares += pow(measure_cell(fleet, *cell).value - level, 2) * cell->exposure;
            slices += cell->exposure > 0;
        }
        if (slices > 1)
            variances[count++] = squares / (slices - 1);
    }
    return median_of(variances, count);
}

static struct member_measure measure_window(const struct fleet *fleet, size_t member, struct window window,
                                            double unit_variance)
{
    struct cell sum = member_sum(fleet_member(fleet, member), window);
    struct member_measure measure = measure_cell(fleet, sum);
    measure.variance = fmax(measure.variance, sum.exposure > 0 ? unit_variance / sum.exposure : 0);
    return measure;
}

static void test_wholes(const struct fleet *fleet, double unit_variance, struct assessment *assessments)
{
    SCOPED_ARENA(scratch);
    size_t count = fleet->members->len;
    struct member_measure *measures = ARENA_NEW(&scratch, struct member_measure, count);
    for (size_t i = 0; i < count; i++)
        measures[i] = measure_window(fleet, i, fleet_all_slices(fleet), unit_variance);
    extremes_find(measures, count, whole_test);
    for (size_t i = 0; i < count; i++) {
        struct cell sum = member_sum(fleet_member(fleet, i), fleet_all_slices(fleet));
        double furthest = fabs(measures[i].deviation) + 2 * sqrt(measures[i].variance);
        assessment_add(&assessments[i], &measures[i]);
        if (sum.expected < LEAST_SAMPLES * fleet_quantum(fleet, sum))
            assessments[i].doubt = DOUBT_SAMPLES;
        else if (furthest > log(ALIKE_RATIO))
            assessments[i].doubt =
                fabs(measures[i].deviation) > log(ALIKE_RATIO) ? DOUBT_TOTAL : DOUBT_UNEVEN;
    }
}

/* The level from which a member's ratio may have risen, or with a `sign` of -1 fallen: a quartile of its
 * slices. */
static double own_level(const struct fleet *fleet, const struct member *member, double sign)
{
    double levels[MOST_SLICES];
    size_t count = 0;
    for (const struct cell *cell = member->cells; cell < member->cells + fleet->slice_count; cell++)
        if (cell->exposure > 0)
            levels[count++] = sign * measure_cell(fleet, *cell).value;
    return sign * quantile_of(levels, count, 0.25);
}

/* Of a member's windows of one length, the highest, or with a `sign` of -1 the lowest. */
static struct member_measure measure_furthest(const struct fleet *fleet, size_t member, double unit_variance,
                                              size_t length, double sign)
{
    struct member_measure furthest = {0};
    double best = -INFINITY;
    for (struct window window = {0, length}; window.end <= fleet->slice_count; window.first++, window.end++) {
        struct member_measure measure = measure_window(fleet, member, window, unit_variance);
        double score = sign * measure.value - sqrt(measure.variance);
        if (score > best && member_sum(fleet_member(fleet, member), window).exposure > 0) {
            best = score;
            furthest = measure;
        }
    }
    return furthest;
}

/* Each member's furthest window is held against the others'. So bursts that all of them have, each at its own
 * time, are usual. */
static void test_parts(const struct fleet *fleet, double unit_variance, size_t length, double sign,
                       struct assessment *assessments)
{
    SCOPED_ARENA(scratch);
    size_t count = fleet->members->len;
    struct member_measure *measures = ARENA_NEW(&scratch, struct member_measure, count);
    double *distances = ARENA_NEW(&scratch, double, count);
    for (size_t i = 0; i < count && query_budget_has_room(0); i++) {
        measures[i] = measure_furthest(fleet, i, unit_variance, length, sign);
        distances[i] = sign * measures[i].value;
        measures[i].value -= own_level(fleet, fleet_member(fleet, i), sign);
    }
    extremes_find(measures, count, part_test);
    for (size_t i = 0; i < count; i++) {
        bool is_far = distances[i] > log(ALIKE_SLICE_RATIO);
        /* A return to the rest's level is no departure. */
        if (sign * measures[i].deviation > 0 &&
            (is_far || (measures[i].is_extreme && distances[i] > log(ALIKE_RATIO))))
            assessment_add(&assessments[i], &measures[i]);
        if (is_far)
            assessments[i].doubt = MAX(assessments[i].doubt, DOUBT_SLICE);
    }
}

struct assessment *levels_test(struct arena *arena, const struct fleet *fleet)
{
    struct assessment *assessments = ARENA_NEW(arena, struct assessment, fleet->members->len);
    double unit_variance = find_unit_variance(fleet);
    test_wholes(fleet, unit_variance, assessments);
    for (size_t length = 1; length <= 4 && length < fleet->slice_count; length *= 4) {
        test_parts(fleet, unit_variance, length, 1, assessments);
        test_parts(fleet, unit_variance, length, -1, assessments);
    }
    return assessments;
}

struct window levels_find_window(const struct fleet *fleet, const struct member *member, bool is_above)
{
    struct window all = fleet_all_slices(fleet), found = all;
    double best = 0;
    for (struct window window = {0}; window.first < all.end; window.first++) {
        double sum = 0, exposure = 0;
        for (window.end = window.first + 1; window.end <= all.end; window.end++) {
            struct cell last = member->cells[window.end - 1];
            sum += measure_cell(fleet, last).value * last.exposure;
            exposure += last.exposure;
            double score = exposure > 0 ? (is_above ? sum : -sum) / sqrt(exposure) : 0;
            if (score > best && member->cells[window.first].exposure > 0) {
                best = score;
                found = window;
            }
        }
    }
    return member_sum(member, found).exposure < 0.75 * member_sum(member, all).exposure ? found : all;
}
