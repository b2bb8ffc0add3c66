/* How long the calls on one path take, from a random subset of them.
 *
 * Each call is timed with probability 2^-shift, fixed before it starts, and then stands for 2^shift
 * calls. The owner adds and the reporter takes, both with atomic operations: timed calls are too
 * few for that to cost. The owner's signal handlers must not add in the middle of an add. */
#pragma once

#include "buckets.h"
#include "record/arena.h"

enum {
    LATENCY_MAX_SHIFT = 10,
    LATENCY_BUCKET_BITS = 9,
    LATENCY_BUCKET_MASK = (1 << LATENCY_BUCKET_BITS) - 1,
};

/* Most paths use a few of the 496 buckets, so they are kept as a list in order of first use.
 * A cell is weight << LATENCY_BUCKET_BITS | (bucket + 1), or 0 while unused. */
struct latency_block {
    struct latency_block *_Atomic next;
    _Atomic uint64_t cells[7];
};

struct latency {
    struct latency_block *_Atomic blocks;
    _Atomic uint64_t max_ns;
    _Atomic uint32_t timed;   /* since the reporter last took it */
    _Atomic uint32_t mean_ns; /* a moving average, saturating */
};

/* The shift to use from now on. Slow calls are all timed, as are a path's first calls in each
 * interval; timing thins out as a fast path proves busy. */
unsigned latency_choose_shift(const struct latency *latency);

/* Draws which call, counting the next as 1, is the next to be timed. At most 2^16. */
uint32_t latency_draw_countdown(unsigned shift, uint64_t *random);

/* Returns false if there was no memory for a new bucket. With no arena it has then done nothing. */
MUST_USE bool latency_add(struct latency *latency, struct arena *arena, uint64_t duration_ns, unsigned shift);

/* Empties one block's buckets into `visit`, whatever bytes it holds. Collector only. */
void latency_drain(struct latency_block *block,
                   void (*visit)(void *context, uint32_t bucket, uint64_t weight), void *context);
