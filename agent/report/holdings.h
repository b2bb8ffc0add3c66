/* Sampled blocks that were live when last looked at, with their paths in the open batch. The reporter's. */
#pragma once

#include "record/labels.h"
#include "report/table.h"
#include "sample/sample.h"

struct batch;

struct holding {
    struct allocation block; /* Its ticket is the key. */
    label_set labels;
    uint32_t path;
    uint32_t series; /* with no labels; known once the holding is the batch's */
};

struct holdings {
    struct table rows;
    uint32_t kept; /* when those that had been freed were last dropped */
};

#define HOLDINGS_EMPTY ((struct holdings){.rows = TABLE_OF(struct holding)})

/* Passes over one that has been freed. If there is no memory, the batch counts a lost value. */
void holdings_add(struct holdings *holdings, struct holding holding, struct batch *batch);

/* Sets a batch's gauges from those of its holdings that are still live. */
void holdings_count(struct batch *batch);

/* Gives them to the batch that takes its place. */
void holdings_hand_over(struct batch *batch, struct batch *next);
