/* Sampled blocks that were live when last looked at, with their paths in the open batch. The reporter's. */
#pragma once

#include "base/table.h"
#include "record/labels.h"
#include "record/sample.h"

struct batch;

struct live_allocation {
    struct allocation block; /* Its ticket is the key. */
    label_set labels;
    uint32_t path;
    uint32_t series; /* with no labels; known once the holding is the batch's */
};

struct live_allocations {
    struct table rows;
    uint32_t kept; /* when those that had been freed were last dropped */
};

#define LIVE_ALLOCATIONS_EMPTY ((struct live_allocations){.rows = TABLE_OF(struct live_allocation)})

/* Passes over one that has been freed. If there is no memory, the batch counts a lost value. */
void live_allocations_add(struct live_allocations *live_allocations, struct live_allocation allocation,
                          struct batch *batch);

/* Sets a batch's gauges from those of its holdings that are still live. */
void live_allocations_count(struct batch *batch);

/* Gives them to the batch that takes its place. */
void live_allocations_hand_over(struct batch *batch, struct batch *next);
