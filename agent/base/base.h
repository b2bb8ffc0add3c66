/* Small things that every part of the agent uses. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN, MAX, roundup */

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define MUST_USE __attribute__((warn_unused_result))
#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* Plain loads and stores of what another thread or a signal handler also touches. */
#define LOAD_RELAXED(object) atomic_load_explicit(&(object), memory_order_relaxed)
#define STORE_RELAXED(object, value) atomic_store_explicit(&(object), value, memory_order_relaxed)
/* The same, for a pointer and everything written through it before. */
#define LOAD_ACQUIRE(object) atomic_load_explicit(&(object), memory_order_acquire)
#define STORE_RELEASE(object, value) atomic_store_explicit(&(object), value, memory_order_release)
/* Reads a counter and zeroes it, leaving its cache line clean when there is nothing to take. */
#define READ_AND_ZERO(object) (LOAD_RELAXED(object) ? atomic_exchange(&(object), 0) : 0)

/* Keeps the compiler from moving memory accesses past a point where a signal handler may look. */
#define SIGNAL_FENCE() atomic_signal_fence(memory_order_seq_cst)

/* One step of a Weyl sequence through a folded multiplication. Any seed will do. */
static inline uint64_t random_next(uint64_t *state)
{
    *state += 0x9e3779b97f4a7c15;
    __uint128_t product = (__uint128_t)*state * (*state ^ 0xd6e8feb86659fd93);
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}
