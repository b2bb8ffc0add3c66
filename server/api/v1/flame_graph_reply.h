/* What the replies for flame graphs share: the parameters max_nodes, invert, fold, zoom, skip_callees,
 * max_callees and search, and the shape of the tree. */
#pragma once

#include "api/v1/query.h"
#include "merge/zoom.h"

struct drawing {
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

MUST_USE bool drawing_open(struct drawing *drawing, const struct request *request, GError **error);

/* Sets the drawing's merge to a finished one, folded and inverted as was asked. Unless `part` is NULL, it
 * points to a part of each path's own value, and is left pointing to that part of each new path's. */
MUST_USE bool drawing_reshape(struct drawing *drawing, const struct query *query, const struct merge *merge,
                              const amount **part, GError **error);

/* The same, and prunes it. */
MUST_USE bool drawing_lay_out(struct drawing *drawing, const struct query *query, const struct merge *merge,
                              unsigned decimals, const amount **part, GError **error);

static inline const struct node *drawing_node(const struct drawing *drawing, size_t index)
{
    return &drawing->tree.nodes[drawing->pruned.kept[index]];
}

/* Into an open object: what was left out, the matches, "functions", and "nodes" with the columns that are not
 * values. That is left open. */
void drawing_write_shape(const struct drawing *drawing, const struct query *query);
