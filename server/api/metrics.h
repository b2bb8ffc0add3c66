/* What GET /metrics reports of the requests since the server started. No label comes from a request, so the
 * number of series is fixed. The HTTP thread's alone. */
#pragma once

#include "api/routes.h"

#define QUERY_BUCKETS 10

/* Starts zeroed. */
struct metrics {
    uint64_t refused_uploads[FAILURE_COUNT], other_errors[FAILURE_COUNT];
    uint64_t queries[QUERY_BUCKETS]; /* Each is in one bucket. */
    uint64_t query_us;
};

/* Call it once for each request, as it is answered. `route` may be NULL. */
void metrics_count(struct metrics *metrics, const struct request *request, const struct route *route);
