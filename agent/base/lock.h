/* A mutex that a signal handler may try, and that no sanitizer intercepts. Starts zeroed. */
#pragma once

#include <linux/futex.h>
#include <time.h>

#include "base/kernel.h"

struct lock {
    _Atomic uint32_t state;
};

enum {
    LOCK_FREE,
    LOCK_HELD,
    LOCK_AWAITED,
};

static inline bool lock_try(struct lock *lock)
{
    return atomic_compare_exchange_strong(&lock->state, &(uint32_t){LOCK_FREE}, LOCK_HELD);
}

static inline void lock_acquire(struct lock *lock)
{
    /* A holder under a seccomp filter may be unable to wake anyone. */
    static const struct timespec longest_sleep = {.tv_nsec = 100000000};
    if (!lock_try(lock))
        while (atomic_exchange(&lock->state, LOCK_AWAITED) != LOCK_FREE)
            KERNEL(futex, &lock->state, FUTEX_WAIT_PRIVATE, LOCK_AWAITED, &longest_sleep);
}

static inline void lock_release(struct lock *lock)
{
    if (atomic_exchange(&lock->state, LOCK_FREE) == LOCK_AWAITED)
        KERNEL(futex, &lock->state, FUTEX_WAKE_PRIVATE, 1);
}
