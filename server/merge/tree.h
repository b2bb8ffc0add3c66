/* A merged call tree, laid out for reading: depth-first pre-order, siblings sorted by name. */
#pragma once

#include "merge/merge.h"

/* A sum of calls that is unknown, rather than 0, until something counted is added to it. */
struct calls {
    amount count;
    bool known;
    bool partial; /* There were others, which went uncounted. For a node, that goes for all below it too. */
};

static inline void calls_add(struct calls *sum, struct calls more)
{
    sum->count += more.count;
    sum->known |= more.known;
}

static inline struct calls calls_of_count(const struct count *count)
{
    return (struct calls){count->tally.calls, true, count->is_partial};
}

/* In place of a sum that is not known, though the calls beside it are. */
#define UNKNOWN_SUM (-((amount)1 << 126))

struct node {
    uint32_t parent, function; /* For node 0, the root: 0 and NO_FUNCTION. */
    uint32_t end;              /* The node's subtree is the nodes from itself up to here. */
    uint32_t depth;
    uint32_t path; /* In the merge. */
    bool inlined;  /* All its frames were. */
    float self_variance, total_variance;
    amount self, total;
    amount counted_total; /* The part of the total that its calls account for. */
    struct calls calls;   /* Of its path. A patched function has none, unless the metric is a count. */
};

struct tree {
    struct functions *functions;
    const struct counts *counts; /* As in the merge. */
    const char *metric;
    unsigned decimals; /* Of self and total. */
    size_t count;
    const struct node *nodes;
    bool has_negatives;
    size_t
        omitted; /* Nodes with a value that were not laid out. Their values are in their ancestors' totals. */
};

/* In the merge's arena. It has at least the `wanted_nodes` largest, and so all that tree_prune would keep of
 * that many; laying out the millions of others would be most of a query's time and memory. If the thread's
 * budget lacks the room, it has only a root. */
#define ALL_NODES SIZE_MAX
struct tree tree_build(const struct merge *merge, unsigned decimals, size_t wanted_nodes);

/* The same without the merge's paths that are hidden, as all below those must be. Totals stay true. */
struct tree tree_build_without(const struct merge *merge, unsigned decimals, const bool *is_hidden,
                               size_t wanted_nodes);

/* Whether a function's calls by one caller may lack some that were counted with no path. */
bool tree_lacks_flat_calls(const struct tree *tree, uint32_t caller, uint32_t function);

/* By node: its total, but with negative values taken as positive, so that none hides another. */
const amount *tree_magnitudes(struct arena *arena, const struct tree *tree);

/* What a drawing shows. */
struct pruned_tree {
    size_t count;
    const uint32_t *kept;     /* Nodes of the tree, in order. The root is always one. */
    const uint32_t *position; /* For a kept node, its index in `kept`. */
    size_t left_out; /* Not counting nodes with no value in or under them, which no drawing has room for. */
};

/* Keeps the `max_nodes` with the largest totals, and so the ancestors of each. */
struct pruned_tree tree_prune(struct arena *arena, const struct tree *tree, size_t max_nodes);
