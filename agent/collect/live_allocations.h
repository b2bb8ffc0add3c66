/* Sampled blocks that were live when last checked, with their paths in the open batch. Collector only. */
#pragma once

#include "base/table.h"
#include "record/sample.h"

struct batch;
struct view;

struct live_allocation {
    struct allocation block; /* Its sample id is the key. */
    label_set labels;
    uint32_t path;
    uint32_t series; /* with no labels; known once it has moved from its thread to the batch */
};

struct live_allocations {
    struct table rows;
    uint32_t kept; /* when those that had been freed were last dropped */
};

#define LIVE_ALLOCATIONS_EMPTY ((struct live_allocations){.rows = TABLE_OF(struct live_allocation)})

/* Passes over one that has been freed. If there is no memory, the batch counts a lost value. */
void live_allocations_add(struct live_allocations *live, struct live_allocation allocation,
                          struct batch *batch);

/* Sets a batch's gauges from those of its allocations that are still live. */
void live_allocations_count(struct batch *batch);

/* Gives them to the batch that takes its place. */
void live_allocations_hand_over(struct batch *batch, struct batch *next);

/* The recorder makes its table of live blocks when the heap's shim starts, which may be at any time. */
void live_allocations_find_table(struct batch *batch, struct view *view);
