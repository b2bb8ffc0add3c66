/* The sampled blocks that have not been freed. Lock-free; any thread.
 *
 * Each has a sample id, which tells it from a later block at the same address. */
#pragma once

#include "sources/heap/shim_api.h"

enum {
    /* A sample id is a block's address, with a serial number in the bits above it. */
    LIVE_ADDRESS_BITS = 48,
    LIVE_BUCKET_BITS = 14,
    LIVE_BUCKET_SLOTS = 8, /* a cache line */
    /* A sampled mapping is known by its number, which is below the address of any block. */
    LIVE_MAX_MAPPINGS = 1 << 15,
};

/* In the shared memory. */
struct live_table {
    _Atomic uint64_t buckets[1 << LIVE_BUCKET_BITS][LIVE_BUCKET_SLOTS];
    _Atomic uint64_t left_bytes[LIVE_MAX_MAPPINGS]; /* of each sampled mapping */
};

/* This process's, or NULL if it has none yet. The next four do nothing without one. */
struct live_table *live_table_now(void);

/* Returns 0 if there is no room. */
uint64_t live_add(uintptr_t block);

/* Takes any block. Returns its sample id, or 0 if it was not sampled. */
uint64_t live_remove(uintptr_t block);

/* Undoes that. Returns false if there is no room. */
bool live_put(uint64_t sample_id);

uint32_t live_count(void);

void live_leave_parent(void);

/* How much is still in use of the `size` bytes that got a sample id, be they a mapping or a block. For the
 * collector, whatever the table holds. */
uint64_t live_bytes_left(const struct live_table *table, uint64_t sample_id, uint64_t size);
