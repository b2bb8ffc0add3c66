/* The kinds of rollup, from the narrowest up. docs/internals/rollups.md gives the reasons. */
#pragma once

#include "base/times.h"

struct level {
    int64_t width_ms; /* A multiple of the one before. */
    /* Whether it keeps every label. Otherwise it hides the labels that have many values. */
    bool all_labels;
    /* Whether it has a dictionary of its own, with only function names. Otherwise it refers to its uploads'
     * dictionaries, and so keeps builds, addresses and lines. */
    bool by_name;
    unsigned min_series; /* If its uploads have fewer series than this, it is not worth making. */
};

/* A level's index is stored in the database. */
#define LEVEL_COUNT 11
/* The first that is by name. Debug files make no difference to those below it. */
#define FIRST_NAMED_LEVEL 4
extern const struct level levels[LEVEL_COUNT];

/* The levels in the order in which a query tries them: those that save it the most come first. */
extern const unsigned levels_by_preference[LEVEL_COUNT];
