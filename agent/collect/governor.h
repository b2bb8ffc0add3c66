/* Holds the cost of one process's patched sleds within EMBERLINE_BUDGET.
 *
 * A few times a second it reads how many calls each thread has counted. Only when that is too many does it go
 * through the tries to see whose they are. A function that it has dropped gets another chance now and then,
 * since a program's start, or a burst, is unlike the rest of its life. The host does the patching.
 *
 * Each function but the first accepts NULL, which is the governor of a process with no sleds. */
#pragma once

#include "collect/batch.h"
#include "observe/threads.h"

/* Returns NULL if the process has no sleds, or there is no memory. */
struct governor *governor_create(struct process *process);
void governor_destroy(struct governor *governor);

/* Whenever the sleds have just been patched, as after a pause. */
void governor_begin(struct governor *governor);

/* Does whatever is due, and returns when to call again. Not while paused. */
uint64_t governor_run(struct governor *governor);

/* A harvest shows it every node, and every thread, before they can be freed. */
void governor_note_node(struct governor *governor, struct node *node);
void governor_note_thread(struct governor *governor, struct thread *thread);

/* At the end of each harvest: tells the batch what counting has cost, and whose calls were not counted for
 * some of that time. */
void governor_report(struct governor *governor, uint64_t elapsed_ns);

/* Whether a frame of this function may have been left on the thread's shadow stack, with no exit to come. */
bool governor_is_stale(const struct governor *governor, const struct thread *thread, uintptr_t function);
