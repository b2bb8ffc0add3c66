/* A rollup that is being written, as a database sees it. */
#pragma once

#include "store/dictionary.h"
#include "store/rollups.h"

struct pending_blob {
    int64_t dictionary_id, position, content;
    struct cursor summary, data;
};

struct rollup_writer {
    struct arena *arena;
    struct database *database;
    struct stale_rollup stale;
    int64_t began_us;
    struct renumbering numbers;
    const struct intern_table *builds; /* Or NULL. */

    GString *summary, *data; /* Of the blob that is being encoded. */
    struct arena batch;
    GArray *blobs; /* struct pending_blob, whose bytes are in `batch`. */

    /* For the back end's use. They start as 0 and empty. */
    int64_t id;
    GString *written;
};

static inline int64_t rollup_writer_cost_ms(const struct rollup_writer *writer)
{
    return (g_get_monotonic_time() - writer->began_us) / 1000;
}
