/* Which functions an agent stopped counting for a while, to keep within its overhead budget. Their counts are
 * partial. An upload lists them as the paths of one metric, in the series of the agent's own thread. */
#pragma once

#include "merge/frames.h"

#define UNCOUNTED_METRIC "uncounted"

/* Zero it, and set `frames`, whose functions it marks. */
struct uncounted {
    struct frames *frames;
    bool is_governed; /* Some process counts by sleds. */
    bool has_any;
};

/* A profile_visitor, for profiles with that metric alone. */
void uncounted_add_profile(void *context, const struct profile *profile);
