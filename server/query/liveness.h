/* How often a service uploads, and so until when it is live.
 *
 * An agent's or an SDK's upload covers the time since its last one, so its span is its interval. A file
 * promises no other, whatever its span. But any uploads that keep coming equally far apart have an interval,
 * as when a job sends a file every five minutes. */
#pragma once

#include "profile/profile.h"

#define MAX_ARRIVALS 16

/* The uploads that ended within one second, or a rollup's, whose own times are not known. */
struct arrival {
    int64_t first_ms, until_ms; /* When the first and the last of them ended. */
    int64_t span_ms;            /* The longest that is not a file's, or 0. */
};

/* Zeroed, it has seen no uploads. */
struct arrivals {
    size_t count;
    struct arrival latest[MAX_ARRIVALS]; /* The newest first. */
};

/* In any order. */
void arrivals_add(struct arrivals *arrivals, const struct profile *profile);

/* Both are 0 if no more uploads are to be expected. */
struct liveness {
    int64_t interval_ms, live_until_ms;
};

struct liveness arrivals_liveness(const struct arrivals *arrivals);
