/* Stops a query that takes too long or too much memory, and says how to narrow it. */
#pragma once

#include "query/timeline.h"
#include "query/values.h"

struct query_limits {
    int64_t time_ms, memory_bytes;
};

struct allowance {
    struct query_limits limits;
    int64_t began_us;
    /* What the memory is in. All but the first may be NULL. */
    const struct arena *arena;
    const struct merge *merge;
    const struct timeline_builder *timeline;
    const struct values_builder *values;
    size_t held_bytes;   /* In anything else. */
    size_t wanted_nodes; /* Of the tree that the merge is yet to become. */
};

/* Starts the clock. It lives in the arena. */
struct allowance *allowance_create(struct arena *arena, struct query_limits limits);

/* A selection's `proceed`. */
MUST_USE bool allowance_check(void *allowance, GError **error);
