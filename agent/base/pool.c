#include "base/pool.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/kernel.h"

#ifndef MADV_GUARD_INSTALL /* Linux has it from 6.13 */
#define MADV_GUARD_INSTALL 102
#endif

/* A list's head is an address, under a count of changes that keeps a stale compare-and-swap from succeeding.
 */
#define ADDRESS_MASK (((uint64_t)1 << 48) - 1)
#define HUGE_PAGE_BYTES (2 * MIB)
/* A block of this size or more goes back to the system when it is freed. */
#define RELEASED_BYTES (64 * KIB)
/* Without MADV_GUARD_INSTALL each guard costs two of the host's 65,530 mappings. */
#define MOST_PROTECTED_GUARDS 512

atomic_bool pool_unlocks_segments;

static unsigned size_bits(size_t bytes)
{
    return bytes <= 1U << POOL_SMALLEST_BITS ? POOL_SMALLEST_BITS : 64 - (unsigned)__builtin_clzll(bytes - 1);
}

void *pool_map_following(const void *previous, unsigned segment)
{
    size_t page_bytes = (size_t)getpagesize();
    const char *last_page = (const char *)previous + pool_segment_bytes(segment - 1) - page_bytes;
    char *start = kernel_address(
        KERNEL(mremap, last_page, 0, page_bytes + pool_segment_bytes(segment), MREMAP_MAYMOVE));
    if (!start)
        return NULL;
    KERNEL(munmap, start, page_bytes);
    return start + page_bytes;
}

static void *map_anonymous(size_t bytes)
{
    void *start = kernel_address(KERNEL(mmap, NULL, bytes, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    if (start && bytes >= HUGE_PAGE_BYTES)
        KERNEL(madvise, start, bytes, MADV_NOHUGEPAGE);
    return start;
}

static bool map_segment(struct pool *pool, unsigned segment)
{
    uint64_t limit_bytes = LOAD_RELAXED(pool->limit_bytes);
    if (limit_bytes && pool_segment_offset(segment + 1) > limit_bytes)
        return false;
    size_t bytes = pool_segment_bytes(segment);
    void *start = pool->kind == POOL_FILE && segment
                      ? pool_map_following((void *)LOAD_ACQUIRE(pool->segments[segment - 1]), segment)
                      : map_anonymous(bytes);
    if (start && LOAD_RELAXED(pool_unlocks_segments))
        KERNEL(munlock, start, bytes);
    if (start && pool->kind == POOL_WIPED)
        KERNEL(madvise, start, bytes, MADV_WIPEONFORK);
    if (start && !atomic_compare_exchange_strong(&pool->segments[segment], &(uintptr_t){0}, (uintptr_t)start))
        KERNEL(munmap, start, bytes);
    return LOAD_ACQUIRE(pool->segments[segment]);
}

static bool has_segment(struct pool *pool, unsigned segment)
{
    if (!LOAD_ACQUIRE(pool->segments[segment]) && !map_segment(pool, segment))
        return false;
    if (pool->directory && !LOAD_RELAXED(pool->directory[segment]))
        STORE_RELEASE(pool->directory[segment], LOAD_RELAXED(pool->segments[segment]));
    return true;
}

void pool_reserve(struct pool *pool, uint64_t bytes)
{
    for (unsigned segment = 0; segment < POOL_SEGMENTS && pool_segment_offset(segment) < bytes; segment++)
        if (!has_segment(pool, segment))
            return;
}

static void guard(void *block)
{
    static atomic_uint protected_guards;
    if (KERNEL(madvise, block, getpagesize(), MADV_GUARD_INSTALL) != 0 &&
        atomic_fetch_add(&protected_guards, 1) < MOST_PROTECTED_GUARDS)
        KERNEL(mprotect, block, getpagesize(), PROT_NONE);
}

static void *take_fresh(struct pool *pool, size_t bytes)
{
    uint64_t used_bytes = LOAD_RELAXED(pool->used_bytes), offset;
    unsigned segment;
    do {
        offset = roundup(used_bytes, MIN(bytes, (size_t)getpagesize()));
        for (segment = 0;; segment++) {
            if (segment == POOL_SEGMENTS || !has_segment(pool, segment))
                return NULL;
            offset = MAX(offset, pool_segment_offset(segment));
            if (offset + bytes <= pool_segment_offset(segment + 1))
                break;
        }
    } while (!atomic_compare_exchange_weak(&pool->used_bytes, &used_bytes, offset + bytes));

    void *block = (char *)LOAD_RELAXED(pool->segments[segment]) + (offset - pool_segment_offset(segment));
    if (pool->kind == POOL_STACKS)
        guard(block);
    return block;
}

/* At the top, where a stack has been touched already. */
static _Atomic uint64_t *link_of(uint64_t block, size_t bytes)
{
    return (_Atomic uint64_t *)(block + bytes) - 1;
}

static uint64_t next_head(uint64_t head, uint64_t block)
{
    return ((head | ADDRESS_MASK) + 1) | (block & ADDRESS_MASK);
}

void *pool_alloc(struct pool *pool, size_t bytes)
{
    unsigned bits = size_bits(bytes);
    if (bits > POOL_LARGEST_BITS)
        return NULL;
    bytes = (size_t)1 << bits;
    _Atomic uint64_t *list = &pool->free_blocks[bits - POOL_SMALLEST_BITS];
    for (uint64_t head = LOAD_ACQUIRE(*list), block; (block = head & ADDRESS_MASK);) {
        if (atomic_compare_exchange_weak(list, &head,
                                         next_head(head, LOAD_RELAXED(*link_of(block, bytes))))) {
            STORE_RELAXED(*link_of(block, bytes), 0);
            return (void *)block;
        }
    }
    return take_fresh(pool, bytes);
}

bool pool_has_free(const struct pool *pool, size_t bytes)
{
    return LOAD_RELAXED(pool->free_blocks[size_bits(bytes) - POOL_SMALLEST_BITS]) & ADDRESS_MASK;
}

/* Not memset or memcpy, which a host's sanitizer would take for races. */
static void copy_words(volatile uint64_t *to, const uint64_t *from, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof *to; i++)
        to[i] = from ? from[i] : 0;
}

void pool_free(struct pool *pool, void *block, size_t bytes)
{
    if (!block)
        return;
    unsigned bits = size_bits(bytes);
    size_t whole_bytes = (size_t)1 << bits;
    int release = pool->kind == POOL_FILE ? MADV_REMOVE : MADV_DONTNEED;
    if (pool->kind != POOL_STACKS &&
        (whole_bytes < RELEASED_BYTES || KERNEL(madvise, block, whole_bytes, release) != 0))
        copy_words(block, NULL, roundup(bytes, sizeof(uint64_t)));

    _Atomic uint64_t *list = &pool->free_blocks[bits - POOL_SMALLEST_BITS];
    uint64_t head = LOAD_RELAXED(*list);
    do
        STORE_RELAXED(*link_of((uintptr_t)block, whole_bytes), head & ADDRESS_MASK);
    while (!atomic_compare_exchange_weak(list, &head, next_head(head, (uintptr_t)block)));
}

bool pool_contains(const struct pool *pool, const void *block)
{
    for (unsigned segment = 0; segment < POOL_SEGMENTS && LOAD_RELAXED(pool->segments[segment]); segment++)
        if ((uintptr_t)block - LOAD_RELAXED(pool->segments[segment]) < pool_segment_bytes(segment))
            return true;
    return false;
}

void pool_forget_free_blocks(struct pool *pool)
{
    for (size_t i = 0; i < ARRAY_LEN(pool->free_blocks); i++)
        STORE_RELAXED(pool->free_blocks[i], 0);
}

void pool_unmap(struct pool *pool)
{
    for (unsigned segment = 0; segment < POOL_SEGMENTS && LOAD_RELAXED(pool->segments[segment]); segment++)
        KERNEL(munmap, LOAD_RELAXED(pool->segments[segment]), pool_segment_bytes(segment));
    *pool = (struct pool){0};
}

void pool_abandon(struct pool *pool)
{
    uint64_t used_bytes = pool->kind == POOL_FILE ? LOAD_RELAXED(pool->used_bytes) : 0;
    for (unsigned segment = 0; pool_segment_offset(segment) < used_bytes; segment++) {
        size_t bytes = pool_segment_bytes(segment);
        void *start = (void *)LOAD_RELAXED(pool->segments[segment]), *copy = map_anonymous(bytes);
        if (!copy)
            break;
        copy_words(copy, start, MIN(bytes, used_bytes - pool_segment_offset(segment)));
        KERNEL(mremap, copy, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start);
    }
    *pool = (struct pool){0};
}
