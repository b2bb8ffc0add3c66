/* Which of a thread's allocations are sampled, and what each stands for.
 *
 * Allocations are dealt into strata by call site and size. A stratum's bytes are cut into strides, and one
 * byte of each, at random, is sampled and stands for the stride. A stride's length is chosen before that byte
 * is, so every estimate is unbiased however the lengths change, and a stratum's total is nearly exact. A
 * block that is as large as a stride is always sampled, and stands for itself. It also ends the stride, since
 * the period of a stratum of such blocks could otherwise never grow. */
#pragma once

#include "base/base.h"

#define PERIOD_SHORTEST_BYTES 128
#define PERIOD_USUAL_BYTES (512 * KIB)
#define PERIOD_LONGEST_BYTES (64 * MIB)

#define HEAP_STRATA 64

/* Starts zeroed. */
struct thread_rate {
    uint64_t window_start_ns;
    uint32_t window_samples;
    uint32_t period_bytes; /* that would hold it to its rate */
};

/* How things stand as a thread allocates. */
struct heap_load {
    uint64_t now_ns;
    uint32_t live_samples;
    unsigned queue_eighths; /* how full its queue of samples is */
};

struct stride {
    uint32_t period_bytes;
    uint32_t rest_bytes; /* from the sampled byte to the end; 0 once it is passed */
};

/* Starts zeroed. */
struct byte_sampler {
    uint64_t countdown_bytes[HEAP_STRATA]; /* to the sampled byte, and then to the end of the stride */
    struct stride strides[HEAP_STRATA];
    struct thread_rate rate;
};

/* By the address's low bits, which are the same in every run. */
static ALWAYS_INLINE unsigned byte_sampler_stratum(uintptr_t return_address, size_t size)
{
    return ((unsigned)return_address + (63 ^ (unsigned)__builtin_clzll(size | 1))) % HEAP_STRATA;
}

/* The usual case. Returns false, having done nothing, if it is for byte_sampler_weigh. */
static ALWAYS_INLINE bool byte_sampler_pass(struct byte_sampler *sampler, unsigned stratum, size_t size)
{
    if (UNLIKELY(size >= sampler->countdown_bytes[stratum]))
        return false;
    sampler->countdown_bytes[stratum] -= size;
    return true;
}

/* The bytes that an allocation stands for; 0 if it is not sampled. */
uint64_t byte_sampler_weigh(struct byte_sampler *sampler, unsigned stratum, size_t size,
                            const struct heap_load *load, uint64_t *random);

/* Ends every stride, since one that began in a burst could otherwise outlast days of slow leaking. The moment
 * must not depend on what has been sampled. */
void byte_sampler_restart(struct byte_sampler *sampler);

/* The length of a stride that begins now. */
uint32_t byte_sampler_period(const struct thread_rate *thread, unsigned stratum,
                             const struct heap_load *load);
