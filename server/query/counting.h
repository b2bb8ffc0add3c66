/* How a query finds the counts of its functions, which takes more than its own metric. */
#pragma once

#include "query/query.h"

/* Starts the query's counts afresh, and marks the functions that agents list as uncounted in the selection.
 * Starting a merge or a timeline does this. */
MUST_USE bool query_start_counts(const struct query *query, struct frames *frames, GError **error);

/* False if it has never patched a function, or counted in bursts. Its paths then tell all there is to tell.
 */
bool service_may_patch(const struct service *service);

/* If it may, adds to a scan's parts what the counts are made from, and returns true. */
bool service_add_count_parts(const struct service *service, struct scan_parts *parts);

/* A visitor that tallies each profile for the counts, and then passes it on unless `visit` is NULL. */
struct counting_visitor {
    struct counts *counts;
    profile_visitor *visit;
    void *context;
};

/* A profile_visitor, for a struct counting_visitor. */
void counting_visit(void *context, const struct profile *profile);

/* Call it once, after the last profile. */
MUST_USE bool query_finish_counts(const struct query *query, GError **error);

/* A query_scan that also fills and finishes the counts. With no visitor it does only that. */
MUST_USE bool query_scan_counting(const struct query *query, struct scan_parts parts, profile_visitor *visit,
                                  void *context, GError **error);
