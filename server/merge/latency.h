/* How long one function's calls took, over every path that ends in it. */
#pragma once

#include "merge/tree.h"

/* Zero it, and set `merge` to one whose focus is the function. */
struct latency {
    struct merge *merge;
    amount timed, weight;
    uint64_t max_ns;
    amount weights[LATENCY_BUCKETS];
};

/* Takes the latencies and the calls. A profile_visitor, for a struct latency. */
void latency_add_profile(void *context, const struct profile *profile);

void latency_add_bucket(struct latency *latency, uint32_t bucket, uint64_t weight);

struct calls latency_calls(const struct latency *latency);

/* The middle of the bucket that holds the percentile, and so within 6.25% of it; never above the maximum.
 * Needs some weight. */
amount latency_percentile_ns(const struct latency *latency, unsigned percent);
