/* Takes the calls, latencies and values out of a thread's tries, into a series of its process's batch. Each
 * does nothing for a thread that has no trie. */
#pragma once

#include "observe/threads.h"

bool tries_exist(const struct thread *thread);

/* Has every thread move to its other buffer of values. One that a thread was still in at the last harvest is
 * read first. */
void tries_flip_buffers(struct process *process, uint32_t (*series_of)(struct thread *thread));

/* After that flip. `is_last` is as for harvest_all. */
void tries_take(struct thread *thread, uint32_t series, bool is_last);

/* For a thread that has ended. */
void tries_take_last(struct thread *thread, uint32_t series);

/* Whether the thread has renewed its trie, and the old one has yet to be read. Once it has, the host frees
 * it. */
bool tries_has_retired(const struct thread *thread);
void tries_take_retired(struct thread *thread, uint32_t series);
