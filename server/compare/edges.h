/* The calls between the functions of a comparison. A library's function between two others is looked through:
 * the caller of an edge is the nearest of the program's own. */
#pragma once

#include "compare/changes.h"

/* Parts of a cost have changed together only if none has more than this of the change. */
#define MOST_SINGLE_SHARE 0.85

struct edge {
    uint32_t caller, callee; /* Rows of the changes. The first may be NO_ROW. */
    double costs[SIDES], selves[SIDES], calls[SIDES];
    double direct[SIDES]; /* The part of the costs with no function between the two. */
};

struct edges {
    size_t count;
    const struct edge *items;
    const uint32_t *by_path;    /* Where its last function has a row, and is not on it before. */
    const bool *is_third_party; /* By function. */
};

struct edges edges_find(struct arena *arena, const struct changes *changes);

/* A callee that accounts for most of a significant change is no chance find among many, so this has it tested
 * by itself. */
void edges_pass_down_tests(const struct edges *edges, struct changes *changes);

/* These are by row. `is_suspect` says which rows have changed. */

/* Whether its callees have all changed as it has, and no single one accounts for it. */
const bool *edges_find_spread_below(struct arena *arena, const struct edges *edges,
                                    const struct changes *changes, const bool *is_suspect);

/* Whether it has changed under all its callers, and no single one accounts for it. */
const bool *edges_find_spread_above(struct arena *arena, const struct edges *edges,
                                    const struct changes *changes);
