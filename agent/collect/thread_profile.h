/* One thread's samples since the last harvest, as paths of its process's batch. They wait here because only
 * the harvest knows the thread's name and how much time they stand for. While the process has no batch,
 * samples are thrown away. */
#pragma once

#include "collect/batch.h"
#include "observe/threads.h"

enum wall_state {
    WALL_RUNNING,
    WALL_ASLEEP,
    WALL_UNKNOWN, /* it kept waking while its stack was read */
    WALL_STATES
};

/* Reads the thread's sample queue. If there is no memory, the samples stay in it. */
void thread_profile_read_queue(struct thread *thread);

/* For samples that cannot wait: with no memory to read them, drops them and counts the lost allocations. */
void thread_profile_empty_queue(struct thread *thread);

/* Adds a CPU sample that the collector has taken itself. Its locations' images are modules, and it builds on
 * no other. */
void thread_profile_add_sample(struct thread *thread, const struct sample *sample);

/* Adds to the weight of each state. Time asleep belongs to the stack that was last set. */
void thread_profile_add_wall_time(struct thread *thread, const uint64_t weights_ns[WALL_STATES]);

/* Takes a sample of the collector's own, or NULL for no stack. Returns whether there now is one. */
bool thread_profile_set_sleeping_stack(struct thread *thread, const struct sample *sample);

/* What a harvest has found out about a thread. */
struct thread_time {
    uint32_t series;
    uint64_t cpu_ns, wall_ns;
    uint64_t hidden_ns;    /* the part of the first that was in the kernel, and could give no samples */
    bool is_unlike_others; /* it has had no timer for a time: it was expected to be brief, or is confined */
    bool is_in_crowd;      /* too many threads like it are asleep for each to be sure of a sample */
};

/* Divides the thread's time among its samples, adds them to the batch, and starts afresh. */
void thread_profile_flush(struct thread *thread, const struct thread_time *time);

/* Does nothing if the thread has none. */
void thread_profile_destroy(struct thread *thread);
