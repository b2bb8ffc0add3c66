/* How long the heap's sampling period is. Lock-free; any thread.
 *
 * It starts short, so that a small program is measured well, and grows as the process takes samples faster
 * than 100 a second, or keeps more of them live. From the usual period on, a thread may take 1,000 a second.
 * A stratum that has allocated little keeps a shorter one, so that a busy site does not hide a quiet leak. */
#pragma once

#include "base/base.h"

#define PERIOD_SHORTEST_BYTES 128
#define PERIOD_USUAL_BYTES (512 * KIB)
#define PERIOD_LONGEST_BYTES (64 * MIB)

enum {
    HEAP_STRATA = 64
};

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

/* For a stretch that begins now. */
uint32_t period_choose(const struct thread_rate *thread, unsigned stratum, const struct heap_load *load);

void period_note_sample(struct thread_rate *thread, unsigned stratum, uint64_t weight_bytes,
                        const struct heap_load *load);
