/* Reads the vectors of uploads and rollups, and the stacks that they refer to. It holds one dictionary in
 * memory at a time. Failures set the snapshot's error. */
#pragma once

#include "store/backend.h"
#include "store/vector.h"

/* Set the first, and zero the rest. */
struct reader {
    struct snapshot *snapshot;
    /* If not NULL, no stacks are read, and indexes are checked against these counts instead. */
    const struct stacks *bounds;

    struct arena arena;
    struct dictionary_reader dictionary;
};

void reader_deinit(struct reader *reader);

/* Valid until others are read. A positive id is a dictionary's, and a negative one is a rollup's, negated. */
const struct stacks *reader_stacks(struct reader *reader, int64_t id);

/* One of a rollup's blobs that belong to no series, expanded into the arena. */
struct cursor reader_rollup_blob(struct reader *reader, struct arena *arena, int64_t rollup_id,
                                 int64_t content);

/* Fills in those of `parts` that are stored under the series' key. Returns their stacks, or NULL if it needed
 * none. */
const struct stacks *reader_series(struct reader *reader, struct arena *arena, struct scan_parts parts,
                                   struct series *series);
