/* What counting calls costs a service, and what to stop counting. */
#pragma once

#include "query/advice.h"
#include "query/query.h"

struct overhead {
    struct functions *functions;
    amount cpu_ns, calls, overhead_ns;
    struct plan plan;
};

/* Fails unless the service has the metric cpu, which becomes the query's. */
MUST_USE bool query_overhead(struct query *query, struct overhead *out, GError **error);
