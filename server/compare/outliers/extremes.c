#include "compare/outliers/extremes.h"

#include <math.h>
#include <stdlib.h>

#include "base/sort.h"
#include "compare/noise.h"

/* Measures whose own noise is well under this weigh the same. */
#define USUAL_VARIANCE (0.15 * 0.15)
/* More would change the p-value little, and take longer. */
#define MOST_FREEDOM 200

/* Weighted sums over the measures that are taken to be usual. */
struct rest {
    double count, weight, sum, squares;
};

double quantile_of(double *values, size_t count, double share)
{
    if (count == 0)
        return 0;
    qsort(values, count, sizeof *values, compare_double);
    double place = share * (double)(count - 1);
    return (values[(size_t)floor(place)] + values[(size_t)ceil(place)]) / 2;
}

static double weight_of(const struct member_measure *measure)
{
    return 1 / (USUAL_VARIANCE + measure->variance);
}

static int compare_distances(const void *left, const void *right)
{
    const struct member_measure *a = *(struct member_measure *const *)left,
                                *b = *(struct member_measure *const *)right;
    return compare_double(&(double){b->deviation * b->deviation * weight_of(b)},
                          &(double){a->deviation * a->deviation * weight_of(a)});
}

static void rest_add(struct rest *rest, const struct member_measure *measure)
{
    double weight = weight_of(measure);
    rest->count++;
    rest->weight += weight;
    rest->sum += weight * measure->deviation;
    rest->squares += weight * measure->deviation * measure->deviation;
}

/* The chance that one more like the rest would lie this far from them. */
static double rest_p_value(const struct rest *rest, const struct member_measure *measure,
                           struct extremes_test test)
{
    double mean = rest->sum / rest->weight, freedom = rest->count - 1 + test.prior_freedom;
    double squares = fmax(rest->squares / rest->weight - mean * mean, 0) * rest->count;
    double spread = (squares + test.prior_spread * test.prior_spread * test.prior_freedom) / freedom;
    spread = fmax(spread, squares / (rest->count - 1));
    return student_p_value((measure->deviation - mean) /
                               sqrt(spread * (1 + 1 / rest->count) + measure->variance),
                           (unsigned)fmin(freedom, MOST_FREEDOM));
}

/* More than this are a second kind, such as another processor, and count towards the spread. */
static size_t most_extremes(size_t count)
{
    return MAX(MIN((count - 1) / 3, 3 + count / 20), 1);
}

void extremes_find(struct member_measure *measures, size_t count, struct extremes_test test)
{
    SCOPED_ARENA(scratch);
    g_assert(count >= LEAST_MEASURES);
    double *values = ARENA_NEW(&scratch, double, count);
    struct member_measure **furthest = ARENA_NEW(&scratch, struct member_measure *, count);
    for (size_t i = 0; i < count; i++)
        values[i] = measures[i].value;
    double median = median_of(values, count);
    for (size_t i = 0; i < count; i++) {
        measures[i].deviation = measures[i].value - median;
        furthest[i] = &measures[i];
    }
    qsort((void *)furthest, count, sizeof *furthest, compare_distances);

    /* From the middle outwards, so that two extremes cannot hide each other. */
    struct rest rest = {0};
    for (size_t rank = count; rank-- > 0;) {
        struct member_measure *measure = furthest[rank];
        measure->is_extreme = rank < most_extremes(count) &&
                              fabs(measure->deviation) >= log(test.least_ratio) &&
                              rest_p_value(&rest, measure, test) * (double)count < test.p_value;
        if (!measure->is_extreme)
            rest_add(&rest, measure);
    }
}
