/* A merge laid out as a flame graph: folded, inverted, zoomed and pruned as was asked. */
#pragma once

#include "merge/tree.h"
#include "merge/zoom.h"
#include "query/query.h"

/* The caller sets the first part. */
struct flame_graph {
    size_t max_nodes;
    bool is_inverted, is_folded, is_zoomed;
    uint64_t zoom;
    bool has_range;
    struct callee_range range; /* Of the zoomed frame's callees. */
    const char *search;        /* May be NULL. */

    /* Once it is laid out: */
    const struct merge *merge;
    struct tree tree;
    struct pruned_tree pruned;
    size_t callee_count; /* With a range: how many there are to choose from. */
    /* By the merge's paths: */
    const uint64_t *ids;
    const amount *sizes;
    bool *is_hidden;
};

MUST_USE bool query_flame_graph(const struct query *query, struct flame_graph *graph, GError **error);

/* Sets the graph's merge to a finished one, folded and inverted as was asked. Unless `part` is NULL, it
 * points to a part of each path's own value, and is left pointing to that part of each new path's. */
MUST_USE bool flame_graph_reshape(struct flame_graph *graph, struct arena *arena, const struct merge *merge,
                                  const amount **part, GError **error);

/* The same, and prunes it. */
MUST_USE bool flame_graph_lay_out(struct flame_graph *graph, struct arena *arena, const struct merge *merge,
                                  unsigned decimals, const amount **part, GError **error);

static inline const struct node *flame_graph_node(const struct flame_graph *graph, size_t index)
{
    return &graph->tree.nodes[graph->pruned.kept[index]];
}

/* The callees of a kept node that were pruned. */
struct pruned_callees {
    size_t node, callees;
    amount size, matched;
};

struct flame_graph_details {
    const uint32_t *last_nodes; /* By path: the last node on it that was kept. */
    const GArray *matches;      /* From search_list; NULL with no search. */
    size_t pruned_count;
    struct pruned_callees *pruned;
};

struct flame_graph_details flame_graph_find_details(const struct flame_graph *graph, struct arena *arena);
