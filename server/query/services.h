/* What the store has: its services, and their labels. `services` is from query_list_services. */
#pragma once

#include "merge/dates.h"
#include "query/liveness.h"
#include "query/query.h"

struct service_summary {
    const struct service *service;
    struct extent extent;
    struct dates *dates;
    struct arrivals arrivals;
    int64_t latest_ms; /* Later dates are strays. */
    /* An SDK sends each kind of profile by itself, so only the spans of the default metric add up to this. */
    amount process_ns;
    int64_t metric_id;
    bool is_damaged; /* The rest is then of what was read before the damage. */
};

/* An array of struct service_summary, for those that have uploads in the selection or are damaged. */
MUST_USE bool query_services(struct query query, const GArray *services, GArray **out, GError **error);

/* The values of the label `key`, or with NULL the keys, as sorted const char *. Unless `metric` is NULL, only
 * the services that have it count, and there must be one. */
MUST_USE bool query_labels(struct query query, const GArray *services, const char *metric, const char *key,
                           const GArray **out, GError **error);
