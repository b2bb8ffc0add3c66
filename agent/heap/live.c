#include "heap/live.h"

#include <string.h>
#include <sys/mman.h>

#include "shims/shim.h"

/* A ticket is a block's address, under a serial number. */
#define ADDRESS_BITS 48
#define ADDRESS_MASK (((uint64_t)1 << ADDRESS_BITS) - 1)

enum {
    BUCKET_BITS = 14,
    BUCKET_SLOTS = 8, /* a cache line */
};

#define TABLE_BYTES ((BUCKET_SLOTS * sizeof(uint64_t)) << BUCKET_BITS)

/* How many live samples have each index, so that freeing most other blocks costs one load. */
_Atomic uint8_t ember_heap_filter_[1 << HEAP_FILTER_BITS];

static _Atomic uint64_t *_Atomic table;
static _Atomic uint32_t count, serial;

bool live_init(void)
{
    void *memory = mmap(NULL, TABLE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    PUBLISH(table, memory == MAP_FAILED ? NULL : memory);
    return live_is_ready();
}

bool live_is_ready(void)
{
    return ACQUIRE(table);
}

static _Atomic uint64_t *bucket_of(uint64_t block)
{
    return PEEK(table) + (heap_filter_index(block) >> (HEAP_FILTER_BITS - BUCKET_BITS)) * BUCKET_SLOTS;
}

bool live_put(uint64_t ticket)
{
    for (_Atomic uint64_t *slot = bucket_of(ticket), *end = slot + BUCKET_SLOTS; slot < end; slot++) {
        if (!PEEK(*slot) && atomic_compare_exchange_strong(slot, &(uint64_t){0}, ticket)) {
            atomic_fetch_add(&count, 1);
            atomic_fetch_add(&ember_heap_filter_[heap_filter_index(ticket)], 1);
            return true;
        }
    }
    return false;
}

uint64_t live_add(uintptr_t block)
{
    /* An earlier block may have been freed behind the shim's back. */
    live_remove(block);
    uint64_t ticket = (uint64_t)atomic_fetch_add(&serial, 1) << ADDRESS_BITS | (block & ADDRESS_MASK);
    return live_put(ticket) ? ticket : 0;
}

uint64_t live_remove(uintptr_t block)
{
    for (_Atomic uint64_t *slot = bucket_of(block), *end = slot + BUCKET_SLOTS; slot < end; slot++) {
        uint64_t ticket = PEEK(*slot);
        if (ticket && !((ticket ^ block) & ADDRESS_MASK) &&
            atomic_compare_exchange_strong(slot, &ticket, 0)) {
            atomic_fetch_sub(&ember_heap_filter_[heap_filter_index(block)], 1);
            atomic_fetch_sub(&count, 1);
            return ticket;
        }
    }
    return 0;
}

uintptr_t live_block(uint64_t ticket)
{
    return ticket & ADDRESS_MASK;
}

bool live_holds(uint64_t ticket)
{
    for (_Atomic uint64_t *slot = bucket_of(ticket), *end = slot + BUCKET_SLOTS; ticket && slot < end; slot++)
        if (PEEK(*slot) == ticket)
            return true;
    return false;
}

uint32_t live_count(void)
{
    return PEEK(count);
}

void live_after_fork(void)
{
    if (!TAKE(count))
        return;
    madvise(PEEK(table), TABLE_BYTES, MADV_DONTNEED);
    memset(ember_heap_filter_, 0, sizeof ember_heap_filter_);
}
