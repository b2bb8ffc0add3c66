/* Hands out the process's struct shared_thread, and takes each back once the collector has read the last of
 * it. Under the registry's lock. */
#pragma once

#include "record/shared.h"

/* Shows the collector a thread, whose time counts from these readings. Returns NULL if there is no memory. */
struct shared_thread *shared_threads_begin(struct shared *shared, pid_t tid, uint64_t cpu_ns,
                                           uint64_t now_ns);

/* Says that the thread has exited, unless the collector has found that out first. */
void shared_threads_end(struct shared_thread *thread);

/* Frees what the collector has finished with. Returns whether any of those tries was short of memory. */
bool shared_threads_reclaim(void);

/* In a child. */
void shared_threads_forget(void);
