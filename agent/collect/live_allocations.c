#include "collect/live_allocations.h"

#include <stdlib.h>

#include "collect/batch.h"
#include "observe/view.h"
#include "sources/heap/live_blocks.h"

#define FEW_ALLOCATIONS 256

void live_allocations_find_table(struct batch *batch, struct view *view)
{
    if (view->shared && !batch->live_table)
        batch->live_table = VIEW_OF(view, LOAD_ACQUIRE(view->shared->heap));
}

static uint64_t bytes_left(const struct batch *batch, const struct allocation *block)
{
    return live_bytes_left(batch->live_table, block->sample_id, block->size);
}

static void insert(struct table *rows, struct live_allocation allocation, struct batch *batch)
{
    if (!bytes_left(batch, &allocation.block))
        return;
    /* Serial numbers come round again, so a row may be that of a block long gone. */
    struct live_allocation *row = table_find_or_add(rows, allocation.block.sample_id);
    if (row)
        *row = allocation;
    else
        batch->health.lost_values++;
}

void live_allocations_add(struct live_allocations *live, struct live_allocation allocation,
                          struct batch *batch)
{
    if (live->rows.count >= 2 * live->kept + FEW_ALLOCATIONS) {
        struct table all = live->rows;
        *live = LIVE_ALLOCATIONS_EMPTY;
        TABLE_EACH (struct live_allocation, old, &all)
            insert(&live->rows, *old, batch);
        live->kept = live->rows.count;
        table_deinit(&all);
    }
    insert(&live->rows, allocation, batch);
}

void live_allocations_count(struct batch *batch)
{
    /* An earlier attempt to encode the batch may have counted them. */
    TABLE_EACH (struct batch_amount, amount, &batch->amounts)
        if (metric_is_gauge(batch_key_metric(amount->key)))
            amount->sum = (struct estimate){0};
    TABLE_EACH (struct live_allocation, allocation, &batch->live.rows) {
        const struct allocation *block = &allocation->block;
        uint64_t left = bytes_left(batch, block);
        if (!left)
            continue;
        uint64_t bytes = (uint64_t)((__uint128_t)block->bytes * left / block->size);
        uint32_t series = batch_labelled_series(batch, allocation->series, allocation->labels);
        batch_add_amount(batch, series, allocation->path, METRIC_INUSE_SPACE,
                         estimate_of_sample(bytes, left));
        batch_add_amount(batch, series, allocation->path, METRIC_INUSE_OBJECTS,
                         estimate_of_sample(block->objects, 1));
    }
}

void live_allocations_hand_over(struct batch *batch, struct batch *next)
{
    next->live_table = batch->live_table;
    uint32_t *copies = batch->live.rows.count ? calloc(batch->paths.count + 1, sizeof *copies) : NULL;
    TABLE_EACH (struct live_allocation, allocation, &batch->live.rows) {
        if (!bytes_left(batch, &allocation->block))
            continue;
        const struct batch_series *series = table_row(&batch->series, allocation->series);
        allocation->series = batch_series(next, series->thread);
        allocation->path = copies ? batch_copy_path(next, batch, allocation->path, copies) : PATH_TRUNCATED;
        insert(&next->live.rows, *allocation, next);
    }
    next->live.kept = next->live.rows.count;
    free(copies);
}
