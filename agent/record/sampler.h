/* Takes a thread's samples: CPU samples from its signal handler, and heap samples from its allocations. It
 * never waits for the collector. A sample that finds no room is counted and dropped. */
#pragma once

#include "record/sample.h"

/* Starts zeroed. The thread's own. */
struct sampler {
    struct known_stack stack;
    struct sampler_space *space; /* from its first sample */
};

/* The thread that is being sampled. */
struct sampled_thread {
    struct sampler *sampler;
    struct shared_thread *shared;
    const struct recorder *recorder; /* or NULL */
};

/* From the thread's handler, with other signals blocked. Returns as much of the stack as the sample needed,
 * which lasts until the next one; or NULL if the stack is not known that far. */
const struct trace *sampler_take(struct sampled_thread thread, const ucontext_t *context, uint64_t weight_ns);

/* From the thread itself, in a critical section, inside the call that returns to `return_address`. Returns
 * false if there was no room even without the stack. */
MUST_USE bool sampler_take_allocation(struct sampled_thread thread, uintptr_t return_address,
                                      struct allocation allocation);

/* As much of the calling thread's stack as can be had, until its next sample. In a critical section. */
struct trace sampler_walk_here(struct sampler *sampler);

/* What it has taken from the memory budget. */
size_t sampler_charged_bytes(const struct sampler *sampler);

void sampler_deinit(struct sampler *sampler);
