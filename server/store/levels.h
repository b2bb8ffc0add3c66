/* The kinds of rollup, from the narrowest up. docs/internals/rollups.md gives the reasons. */
#pragma once

#include "base/times.h"

struct level {
    int64_t width_ms; /* A multiple of the one before. */
    /* It keeps every label set apart. Otherwise it hides the labels that have many values. */
    bool all_labels;
    /* It has stacks of its own, of function names alone. Otherwise it is over its uploads' dictionaries, and
     * so keeps builds, addresses and lines. */
    bool by_name;
    unsigned min_series; /* Of uploads. With fewer, it is not worth making. */
};

/* A level's number is on disk. */
#define LEVEL_COUNT 11
/* The first that is by name. Debug files make no difference to those below it. */
#define FIRST_NAMED_LEVEL 4
extern const struct level levels[LEVEL_COUNT];

/* The levels' numbers, in the order in which they save a query the most. */
extern const unsigned levels_by_preference[LEVEL_COUNT];
