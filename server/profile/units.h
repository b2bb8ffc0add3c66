/* Files spell units in many ways. Sums need one for time, one for size and one for counting. */
#pragma once

#include "base/amount.h"

struct unit {
    const char *name; /* "ns", "bytes", "count", or else the spelling itself. */
    amount factor;    /* How many of those one of the file's is. */
};

struct unit unit_of(const char *spelling);

/* Whether profilers use the name for how things stand, as with "inuse_space", rather than for what happened.
 */
bool names_a_gauge(const char *metric);

/* Whether it is one of the heap's, which profilers estimate from a sample of allocations. */
bool names_an_estimate(const char *metric);

/* An agent's estimate of the calls that it did not count. Only a service that has this metric, if only with
 * no rows, is searched for patched functions. */
#define MISSED_CALLS_METRIC "missed_calls"

/* Whether a metric is on the paths of counted calls, and has gaps where those have. */
bool names_a_count(const char *metric);
