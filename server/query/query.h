/* A query: a selection of profiles, and a snapshot of the store to read it from. Open it, select, and then
 * ask for a result (see query/results.h). All that it makes lives in its arena. */
#pragma once

#include "merge/merge.h"
#include "rollup/plan.h"

/* Where queries read from. */
struct query_data {
    struct store *store;
    struct debug_files *debug_files;
    struct probe_board *probes;
    bool without_rollups; /* For a second try, since one may be damaged. */
};

/* Which functions an agent stopped counting for a while, to keep within its overhead budget. Their counts are
 * partial. An upload lists them as the paths of this metric, in the series of the agent's own thread. */
#define UNCOUNTED_METRIC "uncounted"

struct uncounted {
    struct counts *counts; /* Whole only once a scan has filled them: see counting.h. */
    bool is_governed;      /* Some process counts within a budget. */
    bool has_any;
};

struct query_source {
    const struct service *service;
    const struct metric_info *metric;
};

struct query {
    struct arena *arena;
    struct snapshot *snapshot;
    struct resolver *resolver;
    struct uncounted *uncounted; /* Known once a merge or a timeline has been started. */
    bool with_lines;             /* Whether the frames of merges that start from now on have source lines. */
    struct selection selection;  /* The caller sets its range and matchers. */
    const struct metric_info *metric;
    /* What trees and timelines add up. The selection's service and the metric above are the first one's. */
    GArray *sources;
    unsigned decimals; /* Of their values. */
};

/* Selects nothing yet. The snapshot stays open until the arena is cleared. */
MUST_USE bool query_open(struct query *query, struct query_data data, struct arena *arena, GError **error);

/* A second query on the same snapshot, whose selection can then be changed. */
struct query query_fork(const struct query *query);

/* An array of struct service: the one called `name`, which must exist, or with NULL all of them. */
MUST_USE bool query_list_services(struct query *query, const char *name, GArray **services, GError **error);

/* Makes one metric of one service the only source. NULL is the only service, or its default metric. */
MUST_USE bool query_select(struct query *query, const char *service_name, const char *metric_name,
                           GError **error);

/* The metrics of all of a query's sources have the same name, unit and aggregation. */
void query_add_source(struct query *query, const struct service *service, const struct metric_info *metric);

/* Whether the values of the query's metric are counts with gaps in them, and whether they are estimates. */
bool query_is_partial(const struct query *query);
bool query_is_estimated(const struct query *query);

/* Whether any function is patched. The paths of counts then leave out the callers that are not counted. */
bool query_has_patched(const struct query *query);

/* NULL if the service has none, or it is not a sum. */
const struct metric_info *service_sum_metric(const struct service *service, const char *name);
const struct metric_info *service_calls_metric(const struct service *service);

const struct metric_info *service_default_metric(const struct service *service);
/* The one called `name`, or with NULL the service's default. */
MUST_USE bool service_find_metric(const struct service *service, const char *name,
                                  const struct metric_info **out, GError **error);

/* The places that a result has beyond the stored values'. */
static inline unsigned metric_added_decimals(const struct metric_info *metric)
{
    return metric->aggregation == AGGREGATION_AVERAGE ? AVERAGE_DECIMALS : 0;
}

/* The steps that results are made by: */

/* Through the rollups that serve. The metric that is needed is the first of the parts. */
MUST_USE bool query_scan(const struct query *query, struct needs needs, struct scan_parts parts,
                         profile_visitor *visit, void *context, GError **error);

/* Of all that the service ran in the range, whatever its labels. */
MUST_USE bool query_scan_stacks(const struct query *query, stacks_visitor *visit, void *context,
                                GError **error);

/* What it takes to list the values of a label, or with NULL the keys. */
struct needs query_label_needs(const struct query *query, const char *key);

/* An empty merge of the query's metric. Its focus is the function called `function`, unless that is NULL. */
MUST_USE bool query_start_merge(const struct query *query, const char *function, struct merge **out,
                                GError **error);

/* Fills the merge with the metric, and if asked the calls, and finishes it. With those, or if the metric is
 * a count, it does the same for the counts. */
MUST_USE bool query_fill_merge(const struct query *query, struct merge *merge, bool with_calls,
                               GError **error);
