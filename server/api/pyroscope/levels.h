/* A call tree as Pyroscope draws it: rows of bars, whose positions say which is whose parent. */
#pragma once

#include "merge/tree.h"
#include "pyroscope.pb-c.h"

/* Pyroscope calls it "other", which Grafana's table then adds to any function of that name. */
#define PRUNED_NAME "[pruned]"

/* Keeps the largest `max_nodes`, and gives each one more bar for the children that it lost. Values are
 * rounded to whole numbers in such a way that they still add up. *out is NULL if the total is then 0. If the
 * values may be too low, the names of the root and of the functions that have gaps say so.
 *
 * Fails on what the message cannot hold: a negative value, or a total of 2^63. */
MUST_USE bool levels_build(struct arena *arena, const struct tree *tree, size_t max_nodes, bool is_partial,
                           Pyro__FlameGraph **out, GError **error);
