/* What counting calls costs a service, and what to stop counting. */
#pragma once

#include "merge/top.h"
#include "query/query.h"

/* A way to tell gcc to stop counting some functions. */
struct advice {
    const char *flag;
    amount calls;      /* That it leaves uncounted. */
    GArray *functions; /* struct function_sums: all that it does that to, the most called first. */
};

/* No two parts have a function in common. */
struct plan {
    GArray *flags;              /* struct advice, the most calls first. */
    struct advice by_attribute; /* The functions that no flag can single out. */
};

struct overhead {
    struct functions *functions;
    amount cpu_ns, calls, overhead_ns;
    struct plan plan;
};

/* Fails unless the service has the metric cpu, which becomes the query's. */
MUST_USE bool query_overhead(struct query *query, struct overhead *out, GError **error);
