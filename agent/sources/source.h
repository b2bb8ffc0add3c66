/* The interface between the rest of the agent and a source of measurements that runs in the host. Each source
 * is a folder here, which defines one `struct source` and knows no other source. control/sources.c lists
 * them.
 *
 * A source records into tries, sample queues and the other shared memory, which the collector reads without
 * its help. What is measured from outside, such as wall time, is the collector's own business. */
#pragma once

#include "threads/registry.h"

/* Only the CPU timers use host_thread.source_state, and only the heap recorder.source_state. */

/* Any function may be NULL. */
struct source {
    /* Once, before the first start. */
    void (*init)(const struct settings *settings);
    /* Adds what it has to the process's new shared memory. Signal-safe. */
    void (*share)(struct shared *shared);
    /* At ember_start and when a pause ends; at ember_stop and when a pause has begun. */
    void (*start)(void);
    void (*stop)(void);
    /* The process may have created its first thread. Signal-safe. */
    void (*after_thread_creation)(void);
    /* The process is about to end or exec. Under the registry's lock. Signal-safe. */
    void (*before_end)(void);
    /* The recorder is about to lose its system calls; or, if that has come to nothing, has them again. */
    void (*confine)(bool is_confined);
    /* In a child, before it has shared memory or any `thread.start`. Signal-safe. */
    void (*leave_parent)(void);

    struct thread_callbacks thread;
};
