/* The stored form of debug tables: blocks that each say all there is about one range of addresses. A query
 * reads only those that it has samples in, so its cost does not grow with the size of the debug file. */
#pragma once

#include "base/varint.h"
#include "symbols/tables.h"

struct block {
    uint64_t address;   /* Its range runs from here to the next block's. */
    struct cursor data; /* A zstd frame. */
};

/* An array of struct block, in order. */
GArray *blocks_encode(struct arena *arena, const struct debug_tables *tables);

/* NULL unless every number in it is in range, and every table in order. No text can be added to the result.
 */
const struct debug_tables *block_decode(struct arena *arena, struct cursor data);
