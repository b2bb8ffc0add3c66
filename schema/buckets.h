/* The buckets of latency and size histograms, as upload.proto defines them. */
#pragma once

#include <stdint.h>

#define LATENCY_BUCKETS 496
#define SIZE_BUCKETS 65

static inline uint32_t latency_bucket(uint64_t duration_ns)
{
    if (duration_ns < 8)
        return (uint32_t)duration_ns;
    unsigned dropped_bits = 60 - (unsigned)__builtin_clzll(duration_ns);
    return 8 * dropped_bits + (uint32_t)(duration_ns >> dropped_bits);
}

/* Where a bucket starts, and so where the one before it ends. Takes LATENCY_BUCKETS too. */
static inline __int128 latency_bucket_start_ns(unsigned bucket)
{
    return bucket < 8 ? bucket : (__int128)(8 + bucket % 8) << (bucket / 8 - 1);
}

static inline unsigned size_bucket(int64_t value)
{
    return value <= 0 ? value == 0 : 65 - (unsigned)__builtin_clzll((uint64_t)value);
}

/* Where a bucket above 0 starts, and so where the one before it ends. Takes SIZE_BUCKETS too. */
static inline __int128 size_bucket_start(unsigned bucket)
{
    return bucket == 1 ? 0 : (__int128)1 << (bucket - 2);
}
