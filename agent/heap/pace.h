/* How long the heap's sampling period is. Lock-free; any thread.
 *
 * It starts short, so that a small program is measured well, and grows as the process takes samples faster
 * than 100 a second, or keeps more of them live. From the usual period on, a thread may take 1,000 a second.
 * A stratum that has allocated little keeps a shorter one, so that a busy site does not hide a quiet leak. */
#pragma once

#include "base/base.h"

#define PACE_SHORTEST_PERIOD_BYTES 128
#define PACE_USUAL_PERIOD_BYTES (512 * KIB)
#define PACE_LONGEST_PERIOD_BYTES (64 * MIB)

enum {
    PACE_STRATA = 64
};

/* Starts zeroed. */
struct thread_pace {
    uint64_t window_start_ns;
    uint32_t window_samples;
    uint32_t period_bytes; /* that would hold it to its rate */
};

/* How things stand as a thread allocates. */
struct load {
    uint64_t now_ns;
    uint32_t live_samples;
    unsigned queue_eighths; /* how full its queue of samples is */
};

/* For a stretch that begins now. */
uint32_t pace_period(const struct thread_pace *thread, unsigned stratum, const struct load *load);

void pace_note_sample(struct thread_pace *thread, unsigned stratum, uint64_t weight_bytes,
                      const struct load *load);
