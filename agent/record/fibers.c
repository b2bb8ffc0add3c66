#include "record/fibers.h"

#include "base/lock.h"
#include "record/this_process.h"
#include "record/this_thread.h"

enum {
    BUDGET_BYTES_PER_BUCKET = 2048,
    LEAST_PARKED_BYTES = 256,
    /* Nothing says that a fiber has gone. One that has waited for this many harvests makes way for others. */
    IDLE_HARVESTS = 2,
    SWEPT_BUCKETS = 64,
    LONGEST_FOREIGN_SEARCH = 1024,
    HOLD_SPINS = 200,
    HOLD_NAPS = 20000,
    NAP_NS = 50000,
    FORKS_SHIFT = 48, /* in a holder, above the recorder's address */
};

struct fiber_table fibers;

static _Atomic size_t charged_bytes;
/* One that has been waited for in vain. */
static _Atomic uintptr_t lost_holder;

/* For changes to the buckets, and for the next two. It is taken in a critical section. */
static struct lock table_lock;
static struct fiber *unused;
static uint32_t next_swept;

static size_t bucket_of(uintptr_t end, uint32_t mask)
{
    return end / FIBER_BLOCK_BYTES * 0x9e3779b97f4a7c15 >> 32 & mask;
}

/* Whether the fiber reaches `sp`, and ends in this block and before any other that has been found. */
static bool is_better(const struct fiber *fiber, uintptr_t sp, uintptr_t block, uintptr_t best_end)
{
    uintptr_t end = LOAD_RELAXED(fiber->end);
    return end - block < FIBER_BLOCK_BYTES && LOAD_RELAXED(fiber->low) <= sp && sp <= end && end < best_end;
}

struct fiber *fibers_find(uintptr_t sp)
{
    struct fiber *_Atomic *buckets = LOAD_ACQUIRE(fibers.buckets), *best = NULL;
    uintptr_t best_end = UINTPTR_MAX, last = sp + LOAD_RELAXED(fibers.deepest_bytes);
    for (uintptr_t block = sp & ~(FIBER_BLOCK_BYTES - 1); buckets && !best && block <= last;
         block += FIBER_BLOCK_BYTES)
        for (struct fiber *fiber = LOAD_ACQUIRE(buckets[bucket_of(block, fibers.mask)]); fiber;
             fiber = LOAD_ACQUIRE(fiber->next))
            if (is_better(fiber, sp, block, best_end)) {
                best = fiber;
                best_end = LOAD_RELAXED(fiber->end);
            }
    return best;
}

const struct fiber *fibers_find_foreign(struct foreign_memory *memory, const struct fiber_table *table,
                                        uintptr_t sp, struct fiber *copy)
{
    uintptr_t buckets = (uintptr_t)LOAD_RELAXED(table->buckets), best = 0, best_end = UINTPTR_MAX;
    uintptr_t last = sp + LOAD_RELAXED(table->deepest_bytes), at;
    unsigned reads = 0;
    for (uintptr_t block = sp & ~(FIBER_BLOCK_BYTES - 1);
         !best && block <= last && reads++ < LONGEST_FOREIGN_SEARCH &&
         memory->copy(memory, &at, buckets + bucket_of(block, table->mask) * sizeof at, sizeof at);
         block += FIBER_BLOCK_BYTES)
        for (struct fiber fiber;
             at && reads++ < LONGEST_FOREIGN_SEARCH && memory->copy(memory, &fiber, at, sizeof fiber);
             at = (uintptr_t)LOAD_RELAXED(fiber.next))
            if (is_better(&fiber, sp, block, best_end)) {
                best = at;
                best_end = LOAD_RELAXED(fiber.end);
                *copy = fiber;
            }
    return (const struct fiber *)best;
}

void fibers_deepen(struct fiber *fiber, uintptr_t sp)
{
    if (sp >= LOAD_RELAXED(fiber->low))
        return;
    uintptr_t bytes = LOAD_RELAXED(fiber->end) - sp, deepest = LOAD_RELAXED(fibers.deepest_bytes);
    while (deepest < bytes && !atomic_compare_exchange_weak(&fibers.deepest_bytes, &deepest, bytes))
        continue;
    STORE_RELAXED(fiber->low, sp);
}

static uint32_t harvests(void)
{
    const struct shared *shared = shared_now();
    return shared ? LOAD_RELAXED(shared->harvests) : 0;
}

static uintptr_t holder_of(const void *recorder)
{
    return (uintptr_t)LOAD_RELAXED(fibers.forks) << FORKS_SHIFT | (uintptr_t)recorder;
}

/* The threads of the parent are not in a child. What one of them was running is gone, and what one was
 * holding may be half changed. */
static bool try_hold(struct fiber *fiber, uintptr_t holder)
{
    uintptr_t found = 0;
    if (!atomic_compare_exchange_strong(&fiber->holder, &found, holder)) {
        if (found >> FORKS_SHIFT == holder >> FORKS_SHIFT ||
            !atomic_compare_exchange_strong(&fiber->holder, &found, holder))
            return false;
        fiber->parked = (struct parked_calls){.forks = fiber->parked.forks};
    }
    if (fiber->parked.forks != LOAD_RELAXED(fibers.forks))
        STORE_RELAXED(fiber->runner, NULL);
    return true;
}

bool fibers_try_hold(struct fiber *fiber, const struct recorder *recorder)
{
    return try_hold(fiber, holder_of(recorder));
}

bool fibers_hold(struct fiber *fiber, const struct recorder *recorder)
{
    static const struct timespec nap = {.tv_nsec = NAP_NS};
    const uintptr_t holder = holder_of(recorder);
    /* If this thread is the holder, it has left an earlier hook by siglongjmp. */
    for (unsigned tries = 0; !try_hold(fiber, holder); tries++) {
        uintptr_t found = LOAD_RELAXED(fiber->holder);
        if (found == holder)
            break;
        if (tries == HOLD_SPINS + HOLD_NAPS)
            STORE_RELAXED(lost_holder, found ^ (uintptr_t)fiber);
        if (found && (found ^ (uintptr_t)fiber) == LOAD_RELAXED(lost_holder) && tries >= HOLD_SPINS)
            return false;
        if (tries >= HOLD_SPINS)
            KERNEL(futex, &(uint32_t){0}, FUTEX_WAIT_PRIVATE, 0, &nap);
    }
    fiber->last_harvest = harvests();
    return true;
}

void fibers_count_loss(const struct frame *frames, size_t count)
{
    if (!count)
        return;
    size_t timed = 0;
    for (size_t i = 0; i < count; i++)
        timed += !!(frame_flags(&frames[i]) & FRAME_TIMED);
    shared_count_loss(LOST_TIMINGS, timed);
    shared_count_loss(LOST_FIBERS, 1);
}

/* Fibers may have half of the budget. */
void *fibers_alloc(size_t bytes)
{
    bool fits = atomic_fetch_add(&charged_bytes, bytes) + bytes <= memory_budget_bytes() / 2;
    void *block = fits ? memory_budget_alloc(&private_pool, PRIORITY_DETAIL, bytes, 0) : NULL;
    if (!block)
        atomic_fetch_sub(&charged_bytes, bytes);
    return block;
}

/* Returns the size of the block that it has freed. It can be abandoned at any point. */
static size_t replace_frames(struct parked_calls *parked, struct frame *frames, size_t bytes)
{
    const struct parked_calls old = *parked;
    parked->count = parked->size_bytes = 0;
    SIGNAL_FENCE();
    parked->frames = frames;
    SIGNAL_FENCE();
    parked->size_bytes = (uint32_t)bytes;
    if (old.size_bytes)
        memory_budget_free(&private_pool, old.frames, old.size_bytes);
    return old.size_bytes;
}

/* For a fiber that is held, under the lock. */
static void retire(struct fiber *fiber)
{
    struct fiber *_Atomic *link =
        &LOAD_RELAXED(fibers.buckets)[bucket_of(LOAD_RELAXED(fiber->end), fibers.mask)];
    while (LOAD_RELAXED(*link) && LOAD_RELAXED(*link) != fiber)
        link = &LOAD_RELAXED(*link)->next;
    if (!LOAD_RELAXED(*link))
        return;
    STORE_RELEASE(*link, LOAD_RELAXED(fiber->next));
    STORE_RELAXED(fiber->end, 0);
    STORE_RELAXED(fiber->low, 0);
    atomic_fetch_sub(&charged_bytes, replace_frames(&fiber->parked, NULL, 0));
    fiber->next_unused = unused;
    unused = fiber;
}

/* Retires those of the next few fibers that have no calls or have long been idle. Under the lock. */
static void sweep(void)
{
    for (unsigned i = 0; i < SWEPT_BUCKETS; i++) {
        struct fiber *fiber = LOAD_RELAXED(LOAD_RELAXED(fibers.buckets)[next_swept++ & fibers.mask]);
        for (; fiber; fiber = LOAD_RELAXED(fiber->next)) {
            if (!try_hold(fiber, holder_of(&table_lock)))
                continue;
            if (!LOAD_RELAXED(fiber->runner) &&
                (!fiber->parked.count || harvests() - fiber->last_harvest >= IDLE_HARVESTS)) {
                fibers_count_loss(fiber->parked.frames, fiber->parked.count);
                retire(fiber);
            }
            fibers_release(fiber);
        }
    }
}

static bool has_buckets(void)
{
    if (fibers_exist())
        return true;
    size_t count = SWEPT_BUCKETS;
    while (2 * count * BUDGET_BYTES_PER_BUCKET <= memory_budget_bytes())
        count *= 2;
    fibers.mask = (uint32_t)count - 1;
    STORE_RELEASE(fibers.buckets, fibers_alloc(count * sizeof(struct fiber *)));
    return fibers_exist();
}

void fibers_note(void)
{
    lock_acquire(&table_lock);
    has_buckets();
    lock_release(&table_lock);
}

static struct fiber *take_unused(void)
{
    struct fiber *fiber = unused ? NULL : fibers_alloc(sizeof *fiber);
    if (!fiber && !unused)
        sweep();
    if (!fiber && (fiber = unused))
        unused = fiber->next_unused;
    return fiber;
}

static struct fiber *find_by_end(uintptr_t end)
{
    struct fiber *_Atomic *buckets = LOAD_ACQUIRE(fibers.buckets);
    struct fiber *fiber = buckets ? LOAD_ACQUIRE(buckets[bucket_of(end, fibers.mask)]) : NULL;
    while (fiber && LOAD_RELAXED(fiber->end) != end)
        fiber = LOAD_ACQUIRE(fiber->next);
    return fiber;
}

struct fiber *fibers_find_or_add(uintptr_t end)
{
    struct fiber *fiber = find_by_end(end);
    if (fiber)
        return fiber;

    CRITICAL_SECTION(section);
    lock_acquire(&table_lock);
    if (has_buckets() && !(fiber = find_by_end(end)) && (fiber = take_unused())) {
        struct fiber *_Atomic *bucket = &LOAD_RELAXED(fibers.buckets)[bucket_of(end, fibers.mask)];
        STORE_RELAXED(fiber->low, end);
        STORE_RELAXED(fiber->end, end);
        STORE_RELAXED(fiber->next, LOAD_RELAXED(*bucket));
        STORE_RELEASE(*bucket, fiber);
    }
    lock_release(&table_lock);
    return fiber;
}

void fibers_remove(struct fiber *fiber)
{
    CRITICAL_SECTION(section);
    lock_acquire(&table_lock);
    if (try_hold(fiber, holder_of(&table_lock))) {
        if (!LOAD_RELAXED(fiber->runner))
            retire(fiber);
        fibers_release(fiber);
    }
    lock_release(&table_lock);
}

static size_t bytes_for(size_t count)
{
    size_t bytes = LEAST_PARKED_BYTES;
    while (bytes < count * sizeof(struct frame))
        bytes *= 2;
    return bytes;
}

bool fibers_make_room(struct fiber *fiber, size_t count)
{
    fiber->parked.count = 0;
    if (count * sizeof(struct frame) <= fiber->parked.size_bytes)
        return true;
    struct frame *frames = fibers_alloc(bytes_for(count));
    if (!frames) {
        CRITICAL_SECTION(section);
        lock_acquire(&table_lock);
        sweep();
        lock_release(&table_lock);
    }
    if (frames || (frames = fibers_alloc(bytes_for(count))))
        atomic_fetch_sub(&charged_bytes, replace_frames(&fiber->parked, frames, bytes_for(count)));
    return frames != NULL;
}

bool fibers_make_own_room(struct parked_calls *parked, size_t count)
{
    size_t bytes = count ? bytes_for(count) : 0;
    struct frame *frames = count ? memory_budget_alloc(&private_pool, PRIORITY_THREAD, bytes, 0) : NULL;
    replace_frames(parked, frames, frames ? bytes : 0);
    return frames != NULL;
}

size_t fibers_charged_bytes(void)
{
    return LOAD_RELAXED(charged_bytes);
}

void fibers_leave_parent(void)
{
    if (!fibers_exist() && LOAD_RELAXED(table_lock.state) == LOCK_FREE)
        return;
    table_lock = (struct lock){0};
    atomic_fetch_add(&fibers.forks, 1);
}
