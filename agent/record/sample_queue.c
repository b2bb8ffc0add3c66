#include "record/sample_queue.h"

#include "record/memory_budget.h"
#include "record/this_process.h"

#define BLOCK_BYTES (4 * KIB)
/* A quarter of a second of the most that the heap's sampler takes. */
#define FULL_BYTES MIB

static void free_oldest(struct sample_queue *queue)
{
    struct sample_block *block = queue->oldest;
    size_t bytes = block->size_bytes;
    queue->oldest = LOAD_RELAXED(block->newer);
    queue->size_bytes -= (uint32_t)bytes;
    memory_budget_free(&shared_pool, block, bytes);
}

static bool add_block(struct sample_queue *queue, size_t least_bytes)
{
    while (queue->oldest && queue->oldest != LOAD_ACQUIRE(queue->reading))
        free_oldest(queue);
    size_t bytes = BLOCK_BYTES;
    while (bytes < sizeof(struct sample_block) + 2 * least_bytes)
        bytes *= 2;
    /* A collector that has stopped must not cost the calls their memory. */
    enum priority priority = queue->size_bytes < FULL_BYTES / 8 ? PRIORITY_FUNCTION : PRIORITY_PATH;
    struct sample_block *block = memory_budget_alloc(&shared_pool, priority, bytes, 0);
    if (!block)
        return false;
    block->size_bytes = (uint32_t)bytes;
    queue->size_bytes += (uint32_t)bytes;
    if (queue->newest)
        STORE_RELEASE(queue->newest->newer, block);
    else
        STORE_RELEASE(queue->reading, queue->oldest = block);
    queue->newest = block;
    return true;
}

void *sample_queue_reserve(struct sample_queue *queue, size_t bytes, bool *starts_block)
{
    const struct sample_block *last = queue->newest;
    *starts_block = !last || sizeof *last + LOAD_RELAXED(last->used_bytes) + bytes > last->size_bytes;
    if (*starts_block && !add_block(queue, bytes))
        return NULL;
    return queue->newest->samples + LOAD_RELAXED(queue->newest->used_bytes);
}

void sample_queue_commit(struct sample_queue *queue, size_t bytes)
{
    STORE_RELEASE(queue->newest->used_bytes, LOAD_RELAXED(queue->newest->used_bytes) + (uint32_t)bytes);
}

unsigned sample_queue_eighths(const struct sample_queue *queue)
{
    bool has_caught_up = LOAD_RELAXED(queue->reading) == queue->newest;
    return has_caught_up ? 0 : (unsigned)MIN(queue->size_bytes / (FULL_BYTES / 8), 8);
}

void sample_queue_deinit(struct sample_queue *queue)
{
    while (queue->oldest)
        free_oldest(queue);
}
