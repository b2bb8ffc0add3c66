/* Changes that a test of two means takes for noise, because they make a side's slices differ: a spike on one
 * side, and a trend through both. The slices are in order of time. */
#pragma once

#include "compare/noise.h"
#include "compare/slices.h"

/* The stretch of one side that is furthest from the other side's rate. Zeroed, there is none. */
struct spike {
    enum side side;
    struct span span;
    double rate;
    double share;   /* Of the side's exposure. */
    bool is_apart;  /* The rest of its side is like the other side. */
    double p_value; /* It allows for all the stretches that were tried. */
};

/* Looks on the side that varies more, and judges by the noise of the other. */
struct spike spike_find(const struct rate rates[SIDES], const struct slices slices[SIDES],
                        const struct sampling *sampling);

/* Whether the base ends before the other side begins. */
bool sides_are_in_order(const struct slices slices[SIDES]);

/* The chance of noise giving so steep a line through both sides; 1 unless the base comes first, and the line
 * fits better than a step between them. */
double trend_p_value(const struct rate rates[SIDES], const struct slices slices[SIDES]);
