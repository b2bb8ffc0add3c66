/* The interface between a source of measurements and the rest of the agent. Each source is a folder here,
 * which defines one `struct source` and knows no other source. collect/sources.c lists them.
 *
 * A source that runs on the host's threads records into their tries and sample queues, which the reporter
 * reads without its help. Whatever else it has measured, it hands to a sink. */
#pragma once

#include "threads/registry.h"

/* Indexes host_thread.source_state. */
enum source_id {
    SOURCE_CPU,
    SOURCE_WALL,
    SOURCE_HEAP,
    SOURCE_PATCH,
    SOURCES
};

_Static_assert((int)SOURCES <= MAX_SOURCES, "a thread has state for every source");

/* Where each part of recorder.source_state starts. Each ends where the next starts. */
#define RECORDER_STATE_PATCH 0
#define RECORDER_STATE_HEAP 40
#define RECORDER_STATE_END RECORDER_SOURCE_BYTES

enum wall_state {
    WALL_RUNNING,
    WALL_ASLEEP,
    WALL_UNKNOWN, /* it kept waking while its stack was read */
    WALL_STATES
};

/* Where a source puts its results. On the reporter only. */
struct sink {
    struct batch *batch; /* opaque, to pass back; NULL while results are thrown away, as in a pause */
    /* Reads the thread's sample queue. If there is no memory, the samples stay in it. */
    void (*read_queue)(struct host_thread *thread, struct batch *batch);
    /* Adds to the weight of each state. Time asleep belongs to the stack that was last set. */
    void (*add_wall_time)(struct host_thread *thread, const uint64_t weights_ns[WALL_STATES]);
    /* Takes NULL for no stack. Returns whether there now is one. */
    bool (*set_sleeping_stack)(struct host_thread *thread, struct batch *batch, const struct sample *sample);
    /* Says that for some of this time a function's calls were not counted. Needs a batch. */
    void (*add_uncounted)(struct batch *batch, uintptr_t function, uint64_t time_ns);
    bool has_heap; /* set by `collect`: the heap's metrics are known, even where they are 0 */
};

/* Any function may be NULL. */
struct source {
    /* Once, before the first start. */
    void (*init)(const struct config *config);
    /* At ember_start, before the agent's threads exist, and when a pause ends. */
    void (*start)(void);
    /* At ember_start, once those threads exist, and before the first `thread.start`. */
    void (*before_recording)(void);
    /* After the last harvest before a stop or a pause. */
    void (*stop)(void);

    /* On the reporter, as it starts and as a pause begins or ends: measuring begins anew from here. */
    void (*reset)(void);
    /* Whenever the reporter wakes. Returns when to call again, by clock_now_ns. */
    uint64_t (*poll)(struct sink *sink, uint64_t interval_ns);
    /* At a harvest, for each thread and then for the process. `elapsed_ns` is the time since the last. */
    void (*collect_thread)(struct sink *sink, struct host_thread *thread, uint64_t elapsed_ns);
    void (*collect)(struct sink *sink, uint64_t elapsed_ns);

    /* In a child. The first runs in a fork handler, and must not allocate or free. The second runs after all
     * handlers. Unless `can_free`, the parent's data may be half changed, and must be left where it is. */
    void (*after_fork)(void);
    void (*after_fork_handlers)(bool can_free);

    struct thread_callbacks thread;
};
