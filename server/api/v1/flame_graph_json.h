/* What the endpoints for flame graphs share: their parameters, and the shape of the tree in a reply. */
#pragma once

#include "api/v1/reply.h"
#include "query/flame_graph.h"

/* From max_nodes, invert, fold, zoom, skip_callees, max_callees and search. */
MUST_USE bool request_flame_graph(const struct request *request, struct flame_graph *graph, GError **error);

/* Into an open object: what was left out, the matches, "functions", and "nodes" with the columns that are not
 * values. That is left open. */
void json_flame_graph_shape(const struct flame_graph *graph, const struct reply *reply);
