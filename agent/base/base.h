/* Small things that every part of the agent uses. */
#pragma once

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN, MAX, roundup */

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
/* For code that a CPU timer's handler runs, which ThreadSanitizer does not know for a signal handler.
 * agent/CMakeLists.txt lists the files that are all such code. */
#define UNSANITIZED __attribute__((no_sanitize("thread")))
/* For a variable that every child of fork writes. Together they cost the child one page fault, and not one
 * each. */
#define WRITTEN_AT_FORK __attribute__((section(".data")))
#define MUST_USE __attribute__((warn_unused_result))
#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* Atomic loads and stores, with no ordering, of what another thread or a signal handler also touches. */
#define LOAD_RELAXED(object) atomic_load_explicit(&(object), memory_order_relaxed)
#define STORE_RELAXED(object, value) atomic_store_explicit(&(object), value, memory_order_relaxed)
/* The same, but a load also sees everything that was written before the store. */
#define LOAD_ACQUIRE(object) atomic_load_explicit(&(object), memory_order_acquire)
#define STORE_RELEASE(object, value) atomic_store_explicit(&(object), value, memory_order_release)
/* Reads a counter and zeroes it, leaving its cache line clean when there is nothing to take. */
#define READ_AND_ZERO(object) (LOAD_RELAXED(object) ? atomic_exchange(&(object), 0) : 0)

/* Keeps the compiler from moving memory accesses past a point where a signal handler may look. */
#define SIGNAL_FENCE() atomic_signal_fence(memory_order_seq_cst)

/* Gives errno its present value back when the enclosing block is left. */
#define KEEP_ERRNO const int kept_errno __attribute__((cleanup(restore_errno), unused)) = errno

static ALWAYS_INLINE void restore_errno(const int *kept)
{
    errno = *kept;
}

/* These two are for qsort and for sorted arrays, of rows whose first member is a 64-bit key. */
static inline int compare_keys(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* The index of the first row whose key is at least `key`, or `count`. */
static inline size_t lower_bound(const void *rows, size_t count, size_t row_bytes, uint64_t key)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)((const char *)rows + middle * row_bytes) < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* One step of a Weyl sequence through a folded multiplication. Any seed will do. */
static inline uint64_t random_next(uint64_t *state)
{
    *state += 0x9e3779b97f4a7c15;
    __uint128_t product = (__uint128_t)*state * (*state ^ 0xd6e8feb86659fd93);
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}
