#include "report/holdings.h"

#include <stdlib.h>

#include "heap/live.h"
#include "heap/mappings.h"
#include "report/batch.h"

enum {
    FEW_HOLDINGS = 256
};

static void insert(struct table *rows, struct holding holding, struct batch *batch)
{
    if (!live_holds(holding.block.ticket))
        return;
    /* Serial numbers come round again, so a row may be that of a block long gone. */
    uint32_t number = table_find(rows, holding.block.ticket);
    if (number != TABLE_NONE || (number = table_add(rows, holding.block.ticket)) != TABLE_NONE)
        *(struct holding *)table_row(rows, number) = holding;
    else
        batch->health.lost_values++;
}

void holdings_add(struct holdings *holdings, struct holding holding, struct batch *batch)
{
    if (holdings->rows.count >= 2 * holdings->kept + FEW_HOLDINGS) {
        struct table all = holdings->rows;
        *holdings = HOLDINGS_EMPTY;
        TABLE_EACH (struct holding, old, &all)
            insert(&holdings->rows, *old, batch);
        holdings->kept = holdings->rows.count;
        table_deinit(&all);
    }
    insert(&holdings->rows, holding, batch);
}

void holdings_count(struct batch *batch)
{
    /* An earlier attempt to seal the batch may have counted them. */
    TABLE_EACH (struct batch_amount, amount, &batch->amounts)
        if (metric_is_gauge(batch_key_metric(amount->key)))
            amount->sum = (struct estimate){0};
    TABLE_EACH (struct holding, holding, &batch->holdings.rows) {
        const struct allocation *block = &holding->block;
        uint64_t left = mappings_left(block->ticket, block->size);
        if (!left)
            continue;
        uint64_t bytes = (uint64_t)((__uint128_t)block->bytes * left / block->size);
        uint32_t series = batch_labelled_series(batch, holding->series, holding->labels);
        batch_add_amount(batch, series, holding->path, METRIC_INUSE_SPACE, estimate_of_sample(bytes, left));
        batch_add_amount(batch, series, holding->path, METRIC_INUSE_OBJECTS,
                         estimate_of_sample(block->objects, 1));
    }
}

void holdings_hand_over(struct batch *batch, struct batch *next)
{
    uint32_t *copies = batch->holdings.rows.count ? calloc(batch->paths.count + 1, sizeof *copies) : NULL;
    TABLE_EACH (struct holding, holding, &batch->holdings.rows) {
        if (!live_holds(holding->block.ticket))
            continue;
        const struct batch_series *series = table_row(&batch->series, holding->series);
        holding->series = batch_series(next, series->thread);
        holding->path = copies ? batch_copy_path(next, batch, holding->path, copies) : PATH_TRUNCATED;
        insert(&next->holdings.rows, *holding, next);
    }
    next->holdings.kept = next->holdings.rows.count;
    free(copies);
}
