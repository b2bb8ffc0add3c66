#include "sources/heap/live_blocks.h"

#include <string.h>
#include <sys/mman.h>

#include "sources/heap/shim_api.h"

/* A sample id is a block's address, with a serial number in the bits above it. */
#define ADDRESS_BITS 48
#define ADDRESS_MASK (((uint64_t)1 << ADDRESS_BITS) - 1)

#define BUCKET_BITS 14
#define BUCKET_SLOTS 8 /* a cache line */

#define TABLE_BYTES ((BUCKET_SLOTS * sizeof(uint64_t)) << BUCKET_BITS)

/* How many live samples have each index, so that freeing most other blocks costs one load. */
_Atomic uint8_t ember_heap_filter_[1 << HEAP_FILTER_BITS];

static _Atomic uint64_t *_Atomic table;
static _Atomic uint32_t count, serial;

bool live_init(void)
{
    void *memory = mmap(NULL, TABLE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    STORE_RELEASE(table, memory == MAP_FAILED ? NULL : memory);
    return live_is_ready();
}

bool live_is_ready(void)
{
    return LOAD_ACQUIRE(table);
}

static _Atomic uint64_t *bucket_of(uint64_t block)
{
    return LOAD_RELAXED(table) +
           (heap_filter_index(block) >> (HEAP_FILTER_BITS - BUCKET_BITS)) * BUCKET_SLOTS;
}

bool live_put(uint64_t sample_id)
{
    for (_Atomic uint64_t *slot = bucket_of(sample_id), *end = slot + BUCKET_SLOTS; slot < end; slot++) {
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
    uint64_t sample_id = (uint64_t)atomic_fetch_add(&serial, 1) << ADDRESS_BITS | (block & ADDRESS_MASK);
    return live_put(sample_id) ? sample_id : 0;
}

uint64_t live_remove(uintptr_t block)
{
    for (_Atomic uint64_t *slot = bucket_of(block), *end = slot + BUCKET_SLOTS; slot < end; slot++) {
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

uintptr_t live_address(uint64_t sample_id)
{
    return sample_id & ADDRESS_MASK;
}

bool live_contains(uint64_t sample_id)
{
    for (_Atomic uint64_t *slot = bucket_of(sample_id), *end = slot + BUCKET_SLOTS; sample_id && slot < end;
         slot++)
        if (LOAD_RELAXED(*slot) == sample_id)
            return true;
    return false;
}

uint32_t live_count(void)
{
    return LOAD_RELAXED(count);
}

void live_after_fork(void)
{
    if (!READ_AND_ZERO(count))
        return;
    madvise(LOAD_RELAXED(table), TABLE_BYTES, MADV_DONTNEED);
    memset(ember_heap_filter_, 0, sizeof ember_heap_filter_);
}
