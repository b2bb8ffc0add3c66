/* How the server's --memory is shared out. docs/reference/limits.md has the same table. */
#pragma once

#include <stddef.h>

#define DEFAULT_MEMORY_BYTES ((size_t)1 << 30)

enum memory_use {
    /* Of all uploads together. */
    MEMORY_BODIES,
    MEMORY_QUEUE,
    MEMORY_DICTIONARIES,
    MEMORY_DEBUG_BLOCKS,

    /* Of any one. These stop growing at the default, so that no server stores what another could not. */
    MEMORY_BODY,
    MEMORY_EXPANDED,
    MEMORY_DECODED, /* A byte on the wire can stand for a hundred. */
};

/* Before any other thread starts. */
void memory_set(size_t total_bytes);

size_t memory_limit(enum memory_use use);
