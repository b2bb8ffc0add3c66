#include "sources/heap/live_blocks.h"

#include <string.h>

#include "record/this_process.h"

#define ADDRESS_MASK (((uint64_t)1 << LIVE_ADDRESS_BITS) - 1)

/* How many live samples have each index, so that freeing most other blocks costs one load. */
_Atomic uint8_t ember_heap_filter_[1 << HEAP_FILTER_BITS];

static _Atomic uint32_t count, serial;

struct live_table *live_table_now(void)
{
    struct shared *shared = shared_now();
    return shared ? LOAD_ACQUIRE(shared->heap) : NULL;
}

static size_t bucket_of(uint64_t block)
{
    return heap_filter_index(block) >> (HEAP_FILTER_BITS - LIVE_BUCKET_BITS);
}

bool live_put(uint64_t sample_id)
{
    struct live_table *table = live_table_now();
    for (unsigned i = 0; table && i < LIVE_BUCKET_SLOTS; i++) {
        _Atomic uint64_t *slot = &table->buckets[bucket_of(sample_id)][i];
        if (!LOAD_RELAXED(*slot) && atomic_compare_exchange_strong(slot, &(uint64_t){0}, sample_id)) {
            atomic_fetch_add(&count, 1);
            atomic_fetch_add(&ember_heap_filter_[heap_filter_index(sample_id)], 1);
            return true;
        }
    }
    return false;
}

uint64_t live_add(uintptr_t block)
{
    /* An earlier block may have been freed behind the shim's back. */
    live_remove(block);
    uint64_t sample_id = (uint64_t)atomic_fetch_add(&serial, 1) << LIVE_ADDRESS_BITS | (block & ADDRESS_MASK);
    return live_put(sample_id) ? sample_id : 0;
}

uint64_t live_remove(uintptr_t block)
{
    struct live_table *table = live_table_now();
    for (unsigned i = 0; table && i < LIVE_BUCKET_SLOTS; i++) {
        _Atomic uint64_t *slot = &table->buckets[bucket_of(block)][i];
        uint64_t sample_id = LOAD_RELAXED(*slot);
        if (sample_id && !((sample_id ^ block) & ADDRESS_MASK) &&
            atomic_compare_exchange_strong(slot, &sample_id, 0)) {
            atomic_fetch_sub(&ember_heap_filter_[heap_filter_index(block)], 1);
            atomic_fetch_sub(&count, 1);
            return sample_id;
        }
    }
    return 0;
}

uint32_t live_count(void)
{
    return LOAD_RELAXED(count);
}

void live_leave_parent(void)
{
    if (READ_AND_ZERO(count))
        memset(ember_heap_filter_, 0, sizeof ember_heap_filter_);
}

uint64_t live_bytes_left(const struct live_table *table, uint64_t sample_id, uint64_t size)
{
    if (!table || !sample_id)
        return 0;
    /* Read first: if the sample is then still live, its number had not passed to another mapping. */
    uintptr_t block = sample_id & ADDRESS_MASK;
    uint64_t left_bytes = block < LIVE_MAX_MAPPINGS ? atomic_load(&table->left_bytes[block]) : size;
    for (unsigned i = 0; i < LIVE_BUCKET_SLOTS; i++)
        if (LOAD_RELAXED(table->buckets[bucket_of(sample_id)][i]) == sample_id)
            return MIN(left_bytes, size);
    return 0;
}
