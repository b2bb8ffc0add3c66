/* What a query with a source can be asked for. A `function` is a name as the user typed it. The headers
 * beside this one have the larger results: services, flame graphs, overhead and deploys. */
#pragma once

#include "merge/addresses.h"
#include "merge/latency.h"
#include "merge/lines.h"
#include "merge/timeline.h"
#include "merge/top.h"
#include "merge/values.h"
#include "query/query.h"

/* See tree_build. */
MUST_USE bool query_tree(const struct query *query, bool with_calls, size_t wanted_nodes, struct tree *out,
                         GError **error);

struct function_result {
    struct tree tree;
    struct neighbours neighbours;
    struct lines *lines;
};

MUST_USE bool query_function(struct query query, const char *name, struct function_result *out,
                             GError **error);

/* Of the function, or with NULL of everything. A step of 0 asks for the default. See timeline_finish. */
MUST_USE bool query_timeline(const struct query *query, const char *function, const GArray *keys,
                             int64_t step_ms, int64_t origin_ms, struct timeline *out, GError **error);

struct process_point {
    int64_t time_ms;
    amount process_ns;
    double processes; /* On average, while any was recording. */
};

/* An array of struct process_point: how much process time each step of a timeline has. */
MUST_USE bool query_process_time(struct query query, struct steps steps, GArray **out, GError **error);

/* The times, the number of uploads and the health of the selection. */
MUST_USE bool query_extent(const struct query *query, struct extent *out, GError **error);

/* Of a metric that is a sum; 0 if that is NULL. */
MUST_USE bool query_total(const struct query *query, const struct metric_info *metric, amount *out,
                          GError **error);

MUST_USE bool query_latency(const struct query *query, const char *function, struct latency **out,
                            GError **error);

struct values_options {
    const char *function, *site; /* Either may be NULL. See values_builder_create. */
    size_t max_sites, limit;     /* See values_finish. */
};

struct values_result {
    struct values values;
    const struct merge *merge; /* Which names its functions and lines. */
};

MUST_USE bool query_values(const struct query *query, struct values_options options,
                           struct values_result *out, GError **error);

/* What was seen at each instruction of one build, in the functions of `frames`. See addresses_find_build. */
MUST_USE bool query_addresses(const struct query *query, struct frames *frames, const char *module,
                              const struct build **out, GError **error);
