/* Memory for many threads out of a few mappings, so that the host keeps its limits on those and on address
 * space. Blocks are powers of two in size, and come from segments that each double the last.
 *
 * Lock-free and signal-safe. A pool never unmaps anything while it is in use. */
#pragma once

#include "base/base.h"

enum {
    POOL_SEGMENTS = 17,
    POOL_SMALLEST_BITS = 7,
    POOL_LARGEST_BITS = 26,
};

#define POOL_FIRST_BYTES (256 * KIB)

enum pool_kind {
    POOL_PRIVATE,
    POOL_WIPED,  /* a child of any kind of fork sees zeros */
    POOL_STACKS, /* a block is not zeroed for reuse, and its first page is a guard while those are cheap */
    POOL_FILE,   /* a shared mapping of one file, whose first segment the owner has mapped */
};

/* Starts zeroed, but for the last three. */
struct pool {
    _Atomic uintptr_t segments[POOL_SEGMENTS];
    _Atomic uint64_t used_bytes; /* as if the segments lay end to end */
    _Atomic uint64_t free_blocks[POOL_LARGEST_BITS - POOL_SMALLEST_BITS + 1];
    enum pool_kind kind;
    _Atomic uint64_t limit_bytes; /* on all the segments; 0 for none */
    _Atomic uintptr_t *directory; /* NULL, or where to write a copy of `segments` as they are mapped */
};

/* Set after mlockall, if new segments would be locked and count against the host's limit. */
extern atomic_bool pool_unlocks_segments __attribute__((visibility("hidden")));

static inline size_t pool_segment_bytes(unsigned segment)
{
    return POOL_FIRST_BYTES << segment;
}

static inline uint64_t pool_segment_offset(unsigned segment)
{
    return pool_segment_bytes(segment) - POOL_FIRST_BYTES;
}

/* Returns a zeroed block, aligned to its size or to a page, or NULL. */
void *pool_alloc(struct pool *pool, size_t bytes);

/* Maps segments ahead of need, as far as it can, until they hold `bytes` in all. */
void pool_reserve(struct pool *pool, uint64_t bytes);

/* `bytes` is as it was asked for. Accepts NULL. */
void pool_free(struct pool *pool, void *block, size_t bytes);

/* Whether a block of this size has been freed, and is waiting for reuse. */
bool pool_has_free(const struct pool *pool, size_t bytes);

bool pool_contains(const struct pool *pool, const void *block);

/* Maps the segment of a file that follows the one at `previous`, with no descriptor. Returns NULL on failure.
 */
void *pool_map_following(const void *previous, unsigned segment);

/* In a child of fork, for a POOL_WIPED. */
void pool_forget_free_blocks(struct pool *pool);

/* In a child of fork, for a pool that the parent goes on using. The first unmaps it. The second keeps its
 * blocks usable, and makes sure that they are no longer the parent's too. Both leave the pool empty. */
void pool_unmap(struct pool *pool);
void pool_abandon(struct pool *pool);
