/* Ranges of addresses that do not overlap, in order. Each operation takes logarithmic time, and none
 * allocates or recurses. The caller locks. */
#pragma once

#include "sources/heap/mappings.h"

#define RANGE_TREE_MAX UINT16_MAX /* about as many as the kernel allows by default */

struct range_node {
    struct range range; /* may be changed in place, while it overlaps no other */
    uint64_t stamp;
    uint16_t sample; /* the number of the sampled mapping that it is part of, or 0 */
    uint8_t kind;    /* an enum heap_mapping */
    uint16_t children[2];
};

/* Starts zeroed. A treap, whose nodes are numbered from 1. */
struct range_tree {
    uint16_t root, first_spare, last_used;
    struct range_node nodes[RANGE_TREE_MAX + 1];
};

/* The highest that starts below an address, or NULL. */
struct range_node *range_tree_below(struct range_tree *tree, uintptr_t address);

/* Returns false if there is no room. */
MUST_USE bool range_tree_insert(struct range_tree *tree, struct range_node added);

void range_tree_remove(struct range_tree *tree, struct range_node *node);

/* Even if a change was left half done. */
void range_tree_clear(struct range_tree *tree);
