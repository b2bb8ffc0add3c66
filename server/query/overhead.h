/* What profiling costs a service, and what to stop counting. */
#pragma once

#include "merge/top.h"
#include "query/query.h"

/* A way to tell gcc to stop counting some functions. */
struct advice {
    const char *flag;
    amount calls;      /* That it leaves uncounted. */
    GArray *functions; /* struct function_sums: all that it does that to, the most called first. */
};

struct overhead {
    struct functions *functions;
    amount cpu_ns, calls;
    amount least_ns;    /* The agents' estimate for the calls. That of hooks takes their caches to be warm. */
    amount overhead_ns; /* Of counting: that, or the time sampled in the hooks if it is more. */
    amount collector_ns;   /* Of collecting and sending. */
    bool has_costly_hooks; /* A compiler's hooks cost more than patching would. */
    GArray *advice; /* struct advice, for those, the most calls first. No two have a function in common. */
};

/* What the program would have used by itself. */
static inline amount overhead_own_ns(const struct overhead *overhead)
{
    return overhead->cpu_ns - overhead->overhead_ns - overhead->collector_ns;
}

/* Fails unless the service has the metric cpu, which becomes the query's. */
MUST_USE bool query_overhead(struct query *query, struct overhead *out, GError **error);
