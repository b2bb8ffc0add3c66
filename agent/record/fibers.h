/* The fibers that hooks have run on, by address, with the calls of those that are switched out. A fiber is
 * any machine stack that is not a thread's own or its signal stack. All threads share the table, since fibers
 * move between them. Signal-safe. Nothing here reads or writes a fiber's stack, which may have been freed. */
#pragma once

#include "base/memory_reader.h"
#include "record/shadow_stack.h"

struct recorder;

/* It outlasts its fiber, and serves the next one on the same stack. Its memory is never put to another use,
 * so a search needs no lock. */
struct fiber {
    /* Hooks have run from `low` up to `end`, which is above the outermost frame. Both are 0 while it is
     * unused. */
    _Atomic uintptr_t low, end;
    struct fiber *_Atomic next; /* in its bucket */

    _Atomic uintptr_t holder; /* of the rest: see fibers_hold */
    /* The recorder whose shadow stack has the calls, or NULL if they are parked. That is the last thread to
     * run a hook on this fiber, until it runs one elsewhere. */
    struct recorder *_Atomic runner;
    struct parked_calls parked;
    uint32_t last_harvest; /* the number of those that had been when it was last held */
    struct fiber *next_unused;
};

/* Fibers are hashed by the block of this size that they end in. */
#define FIBER_BLOCK_BYTES (16 * KIB)

struct fiber_table {
    struct fiber *_Atomic *_Atomic buckets; /* NULL until the process has had a fiber */
    uint32_t mask;
    _Atomic uintptr_t deepest_bytes; /* of any fiber, from `low` to `end` */
    atomic_bool has_inner;           /* some fiber has lain inside a thread's own stack */
    _Atomic uint32_t forks;          /* how many lie between this process and the first */
    _Atomic uint32_t pauses;         /* how often recording has been turned off or on */
};

extern struct fiber_table fibers __attribute__((visibility("hidden")));

static inline bool fibers_exist(void)
{
    return LOAD_ACQUIRE(fibers.buckets) != NULL;
}

/* The innermost fiber that is known to reach `sp`, or NULL. It can miss one while another is being removed.
 */
struct fiber *fibers_find(uintptr_t sp);

/* The same in another process, whatever its memory holds. Returns its address there, and fills in `copy`. */
const struct fiber *fibers_find_foreign(struct foreign_memory *memory, const struct fiber_table *table,
                                        uintptr_t sp, struct fiber *copy);

/* The fiber with this end, made if need be. Returns NULL if there is no memory. */
struct fiber *fibers_find_or_add(uintptr_t end);

/* Notes that a fiber reaches down to `sp`. For its runner. */
void fibers_deepen(struct fiber *fiber, uintptr_t sp);

/* Keeps other threads off a fiber's runner and calls, for a few instructions. The first waits, and fails only
 * if the holder seems to have left by siglongjmp. Each must be followed by fibers_release if it succeeds. */
MUST_USE bool fibers_hold(struct fiber *fiber, const struct recorder *recorder);
MUST_USE bool fibers_try_hold(struct fiber *fiber, const struct recorder *recorder);

static inline void fibers_release(struct fiber *fiber)
{
    STORE_RELEASE(fiber->holder, 0);
}

/* Empties a held fiber's parked calls, and makes room for `count`. Returns false if there is no memory. */
MUST_USE bool fibers_make_room(struct fiber *fiber, size_t count);

/* The same for those of a thread's own stack. A count of 0 frees them. */
bool fibers_make_own_room(struct parked_calls *parked, size_t count);

/* Removes a fiber whose stack is in other use, unless it has a runner. */
void fibers_remove(struct fiber *fiber);

/* Counts the loss of a fiber's calls, for want of memory. */
void fibers_count_loss(const struct frame *frames, size_t count);

/* Has fibers_exist say so, if there is memory. In a critical section. */
void fibers_note(void);

/* Takes a block, for good, from the part of the memory budget that fibers may have. Returns NULL if it has
 * none. */
void *fibers_alloc(size_t bytes);

/* What the table has taken from the memory budget. */
size_t fibers_charged_bytes(void);

/* In a child of fork. It keeps the calls that were parked. */
void fibers_leave_parent(void);
