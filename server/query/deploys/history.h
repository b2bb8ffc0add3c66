/* What a service ran, and when: its uploads by their labels `version` and `build`.
 *
 * It starts from the widest rollups, which say exactly when each release was first and last seen. Only those
 * in which something happened are then read more closely, so the cost goes with the deploys and not with the
 * uploads. */
#pragma once

#include "query/query.h"

struct release {
    const char *version, *build; /* Either may be empty. */
    struct span seen;
};

#define NO_HOST UINT32_MAX

/* An upload, or a release's part of a rollup. */
struct observation {
    uint32_t release;
    uint32_t host; /* A number for the label's value, or NO_HOST. */
    struct span span;
    double process_ms;
    int64_t interval_ms; /* Between its processes' uploads; at least the agent's default. */
};

/* How long it takes for every process that is running to be heard from, with room for a missed upload. */
static inline int64_t observation_window_ms(const struct observation *observation)
{
    return 3 * observation->interval_ms;
}

struct history;

/* Of all the time before the end of the query's range. Lives as long as the arena, and uses the query until
 * then. */
MUST_USE bool history_read(struct arena *arena, const struct query *query, struct history **out,
                           GError **error);

/* An array of struct release, by number. */
const GArray *history_releases(const struct history *history);

/* Reads more closely wherever the mix of releases changed since that time. */
MUST_USE bool history_refine(struct history *history, int64_t since_ms, GError **error);

size_t history_count_observations(const struct history *history);

/* An array of struct observation, in the order in which they start. */
GArray *history_observations(const struct history *history, struct arena *arena);

/* Which builds took each other's place. Others of the same version run side by side, as those for two
 * processors do, or a program and its helper, and are never compared. */
#define NO_LINEAGE UINT32_MAX

/* For each release, the number of the first in its lineage; NO_LINEAGE if it has no build. */
const uint32_t *lineage_trace(struct arena *arena, const GArray *releases, const GArray *observations);
