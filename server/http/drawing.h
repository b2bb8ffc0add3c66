/* What the replies for flame graphs share: the parameters max_nodes, invert, fold and zoom, and the shape of
 * the tree. */
#pragma once

#include "http/selection.h"

struct drawing {
    size_t max_nodes;
    bool is_inverted, is_folded, is_zoomed;
    uint64_t zoom;

    /* Once it is laid out: */
    const struct merge *merge;
    struct tree tree;
    struct pruned_tree pruned;
    const uint64_t *ids; /* By the merge's paths. */
};

MUST_USE bool drawing_open(struct drawing *drawing, const struct request *request, GError **error);

/* Reshapes and prunes a merge that is finished. Unless `part` is NULL, it points to a part of each path's own
 * value, and is left pointing to that part of each new path's. */
MUST_USE bool drawing_lay_out(struct drawing *drawing, const struct view *view, const struct merge *merge,
                              unsigned decimals, const amount **part, GError **error);

static inline const struct node *drawing_node(const struct drawing *drawing, size_t index)
{
    return &drawing->tree.nodes[drawing->pruned.kept[index]];
}

/* Into an open object: "pruned", "functions", and "nodes" with the columns that are not values. That is left
 * open. */
void drawing_write_shape(const struct drawing *drawing, const struct view *view);
