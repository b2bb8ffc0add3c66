/* Whose total is unlike the rest's: over the whole range, or for a part of it. */
#pragma once

#include "compare/outliers/extremes.h"
#include "compare/outliers/fleet.h"

/* The chance that a fleet's natural differences pass any test of one kind: of whole totals, of parts of the
 * range, or of functions. */
#define OUTLIER_P_VALUE 0.008

/* Why a member has not been shown to be like the rest. Where several hold, the last says most. */
enum doubt {
    DOUBT_NONE,
    DOUBT_UNEVEN, /* Its total is near the median, but may be so by chance. */
    DOUBT_SHARE,  /* A function's share is far from the median. */
    DOUBT_SLICE,  /* Its total is, in some slice. */
    DOUBT_TOTAL,
    DOUBT_SAMPLES, /* It has too few. */
};

/* How far a member is from the rest, by one kind of test. */
struct assessment {
    bool is_outlier;
    enum doubt doubt;
    double deviation; /* The logarithm of a ratio; its sign is the direction. */
};

/* Takes in one more test. An outlier's deviation counts for more than any other's. */
void assessment_add(struct assessment *assessment, const struct member_measure *measure);

/* Members are alike if their totals are within the first of these ratios of the median, and within the second
 * in every slice. */
#define ALIKE_RATIO 1.5
#define ALIKE_SLICE_RATIO 2.0

/* By member, of which there are at least LEAST_MEASURES. */
struct assessment *levels_test(struct arena *arena, const struct fleet *fleet);

/* The slices in which a member departs from the rest in that direction. All, if it does so in most. */
struct window levels_find_window(const struct fleet *fleet, const struct member *member, bool is_above);

/* Of a value to what was expected, where one sample adds `quantum`. Both are raised by `floor` and by a few
 * samples, so that small values make no large ratio. */
struct member_measure measure_ratio(double value, double expected, double quantum, double floor);
