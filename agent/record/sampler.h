/* A thread's sample queue. Its signal handler adds CPU samples, its allocations add heap samples, and the
 * reporter reads them without blocking either. A sample that finds no room is counted and dropped. */
#pragma once

#include "record/sample.h"

#define SAMPLER_QUEUE_BYTES (128 << 10)

/* Starts zeroed. Most of it is never touched, and so takes no memory. */
struct sampler {
    _Atomic uint64_t dropped_ns;
    _Atomic uint32_t queue_end; /* and SAMPLER_WRITING */
    uint32_t queue_start;       /* reporter only */

    /* The thread's own. */
    uint32_t charged_queue_bytes, charged_frames;
    struct known_stack stack;
    struct trace last;
    struct walker walker;
    _Alignas(ucontext_t) uint8_t stack_window[512];

    /* Filled from the start again whenever the reporter has caught up. */
    _Alignas(struct sample) uint8_t queue[SAMPLER_QUEUE_BYTES];
    struct machine_frame frames[2][SAMPLE_MAX_DEPTH];
};

/* From the thread's handler, with other signals blocked. May change errno. */
void sampler_take(struct sampler *sampler, const ucontext_t *context, const struct recorder *recorder,
                  label_set labels, uint64_t weight_ns);

/* From the thread itself, in a critical section, inside the call that returns to `return_address`. Returns
 * false if there was no room even without the stack. */
MUST_USE bool sampler_take_allocation(struct sampler *sampler, uintptr_t return_address,
                                      const struct recorder *recorder, label_set labels,
                                      struct allocation allocation);

/* How full the queue is. */
unsigned sampler_queue_eighths(const struct sampler *sampler);

/* As much of the calling thread's stack as can be had, until its next sample. In a critical section. */
struct trace sampler_walk_here(struct sampler *sampler);

/* Returns the next sample, valid until the next call, or NULL. Reporter only. */
const struct sample *sampler_next(struct sampler *sampler);

/* Forgets the parent's samples. */
void sampler_after_fork(struct sampler *sampler);

/* What it has taken from the memory budget. */
size_t sampler_charged_bytes(const struct sampler *sampler);
