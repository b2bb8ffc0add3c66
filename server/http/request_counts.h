/* What GET /metrics reports of the requests since the server started. No label comes from a request, so the
 * number of series is fixed. The HTTP thread's alone. */
#pragma once

#include "http/route.h"

#define QUERY_BUCKETS 10

/* Upper bounds. The last bucket has none. */
extern const int64_t query_bounds_us[QUERY_BUCKETS - 1];

/* Starts zeroed. */
struct request_counts {
    uint64_t refused_uploads[FAILURE_COUNT], other_errors[FAILURE_COUNT];
    uint64_t queries[QUERY_BUCKETS]; /* Each is in one bucket. */
    uint64_t query_us;
};

/* Call it once for each request, as it is answered. `route` may be NULL. */
void request_counts_add(struct request_counts *counts, const struct request *request,
                        const struct route *route);
