/* One thread's samples since the last harvest, as paths of the open batch. They wait here because only the
 * harvest knows the thread's name and how much time they stand for. Only the reporter uses this. With a NULL
 * batch, samples are thrown away. */
#pragma once

#include "collect/batch.h"
#include "sources/source.h"

/* These three are a sink's: see sources/source.h. */
void thread_profile_read_queue(struct host_thread *thread, struct batch *batch);
void thread_profile_add_wall_time(struct host_thread *thread, const uint64_t weights_ns[WALL_STATES]);
bool thread_profile_set_sleeping_stack(struct host_thread *thread, struct batch *batch,
                                       const struct sample *sample);

/* For samples that cannot wait: with no memory to read them, drops them and counts the lost allocations. */
void thread_profile_empty_queue(struct host_thread *thread, struct batch *batch);

/* Divides the thread's time among its samples, adds them to a series of the batch, and starts afresh. */
void thread_profile_flush(struct host_thread *thread, struct batch *batch, uint32_t series, uint64_t cpu_ns,
                          uint64_t wall_ns);

/* Does nothing if the thread has none. */
void thread_profile_destroy(struct host_thread *thread);

/* In a child: forgets the parent's, and frees them if that is safe. */
void thread_profiles_after_fork(bool can_free);
