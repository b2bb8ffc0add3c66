/* What every read shares: the parameters service, metric, from, until and match, and a snapshot to read. */
#pragma once

#include "http/request.h"
#include "merge/lines.h"
#include "merge/timeline.h"
#include "merge/tree.h"
#include "merge/uncounted.h"
#include "rollup/plan.h"

struct query {
    struct request *request;
    struct arena *arena;
    struct snapshot *snapshot;
    struct resolver *resolver;
    struct uncounted *uncounted; /* Known once a merge or a timeline has been started. */
    bool with_lines;             /* Whether the frames of merges that start from now on have source lines. */
    struct selection selection;
    const struct metric_info *metric;
    /* What trees and timelines add up. The selection's service and the metric above are the first one's. */
    GArray *sources;
    unsigned decimals;   /* Of their values. */
    double usual_weight; /* Of an estimate's samples, once the header is written. See merge/interval.h. */
};

/* Selects nothing yet. The snapshot stays open until the arena is cleared. */
MUST_USE bool query_open_snapshot(struct query *query, struct request *request, struct arena *arena,
                                  GError **error);

/* The metrics of all of a query's sources have the same name, unit and aggregation. */
void query_add_source(struct query *query, const struct service *service, const struct metric_info *metric);

/* Reads the range and the matchers, and lists the named service or else all of them (struct service). */
MUST_USE bool query_open_services(struct query *query, struct request *request, struct arena *arena,
                                  GArray **services, GError **error);

/* The same for one service, and one of its metrics. */
MUST_USE bool query_open(struct query *query, struct request *request, struct arena *arena, GError **error);

MUST_USE bool query_find_service(struct query *query, const char *name, const struct service **out,
                                 GError **error);

/* The one called `name`, or with NULL the service's default. */
MUST_USE bool service_find_metric(const struct service *service, const char *name,
                                  const struct metric_info **out, GError **error);
const struct metric_info *service_default_metric(const struct service *service);
/* NULL if the service has none. */
const struct metric_info *service_calls_metric(const struct service *service);

/* Through the rollups that serve. The metric that is needed is the first of the parts. */
MUST_USE bool query_scan(const struct query *query, struct needs needs, struct scan_parts parts,
                         profile_visitor *visit, void *context, GError **error);

/* Of all that the service ran in the range, whatever its labels. */
MUST_USE bool query_scan_stacks(const struct query *query, stacks_visitor *visit, void *context,
                                GError **error);

/* What it takes to list the values of a label, or with NULL the keys. */
struct needs query_label_needs(const struct query *query, const char *key);

/* Marks the functions whose counts are partial in the selection. Starting a merge or a timeline does this. */
MUST_USE bool query_find_uncounted(const struct query *query, struct frames *frames, GError **error);

/* An empty merge of the query's metric. Its focus is the function called `function`, unless that is NULL. */
MUST_USE bool query_start_merge(const struct query *query, const char *function, struct merge **out,
                                GError **error);

/* Fills the merge with the metric, and if asked the calls, and finishes it. */
MUST_USE bool query_fill_merge(const struct query *query, struct merge *merge, bool with_calls,
                               GError **error);

/* The same, and lays it out: see tree_build. */
MUST_USE bool query_build_tree(const struct query *query, struct merge *merge, bool with_calls,
                               size_t wanted_nodes, struct tree *out, GError **error);

MUST_USE bool query_fill_lines(const struct query *query, struct lines *lines, GError **error);

/* Of the function, or with NULL of everything. A step of 0 asks for the default. See timeline_finish. */
MUST_USE bool query_build_timeline(const struct query *query, const char *function, const GArray *keys,
                                   int64_t step_ms, int64_t origin_ms, struct timeline *out, GError **error);

/* Such as "1.25s cpu in all". */
const char *query_describe_total(const struct query *query, amount total, double variance);

/* How replies open. In JSON this leaves the object open. */
void query_write_header(struct query *query, amount total, double variance);

/* A value of the query's metric, for a table. */
const char *query_cell(const struct query *query, amount value);

/* Whether the values of the query's metric are counts with gaps in them. */
bool query_is_partial(const struct query *query);

/* "calls" and "partial", into an open object; and the same for a table. */
void json_calls(GString *out, struct calls calls);
const char *cell_calls(struct arena *arena, struct calls calls);

/* For under a table that has such cells. */
#define PARTIAL_NOTE                                                                                         \
    "\n+ These counts are partial: the agent stopped counting a function, to keep to its budget.\n"

/* For under a table of counts by caller, where any function is partial. */
#define INHERITED_NOTE                                                                                       \
    "\nA caller's count includes what was done through functions that were not being counted.\n"

/* Null where calls are unknown or partial. */
void json_counted_total(GString *out, const char *key, const struct tree *tree, struct calls calls,
                        amount total);

/* A function's display name, for a table. */
const char *cell_function(struct arena *arena, struct functions *functions, uint32_t function, bool inlined);

/* Into an open object: "short_name", and "display_name" if that differs; and the same after "name". */
void json_short_names(GString *out, struct functions *functions, uint32_t function);
void json_function_names(GString *out, struct functions *functions, uint32_t function);
