/* The memory that all threads together may record into. Lock-free and signal-safe. */
#pragma once

#include "base/pool.h"
#include "base/sanitizer.h"

/* What memory is wanted for, lowest priority first. As the memory budget runs out, they are refused in this
 * order, so that each leaves room for those that matter more. */
enum priority {
    PRIORITY_PATH,     /* one more call path */
    PRIORITY_DETAIL,   /* latencies and values of paths that exist */
    PRIORITY_FUNCTION, /* one more function under [truncated] */
    PRIORITY_THREAD,   /* a thread's first pages, its stack of frames, and the path that it is on */
};

/* It is also kept to a small part of the host's limit on address space. */
void memory_budget_set(size_t limit_bytes);
size_t memory_budget_bytes(void);

/* Whether a thread that holds `held_bytes` may have `bytes` more. For paths, no thread may hold more than it
 * leaves free: n growing threads get 1/(n+1) each, and a new thread finds some left. */
bool memory_budget_allows(enum priority priority, size_t bytes, size_t held_bytes);

MUST_USE bool memory_budget_take(enum priority priority, size_t bytes, size_t held_bytes);
void memory_budget_give_back(size_t bytes);

/* The same two steps, with a block of a pool. The first returns NULL if either refuses. */
static inline void *memory_budget_alloc(struct pool *pool, enum priority priority, size_t bytes,
                                        size_t held_bytes)
{
    if (!memory_budget_take(priority, bytes, held_bytes))
        return NULL;
    void *block = pool_alloc(pool, bytes);
    if (!block)
        memory_budget_give_back(bytes);
    SANITIZER_ACQUIRE(&freed_blocks);
    return block;
}

static inline void memory_budget_free(struct pool *pool, void *block, size_t bytes)
{
    SANITIZER_RELEASE(&freed_blocks);
    pool_free(pool, block, bytes);
    memory_budget_give_back(block ? bytes : 0);
}

/* In a child of fork, which holds only this much of what its parent did. */
void memory_budget_restart(size_t held_bytes);
