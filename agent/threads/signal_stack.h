/* The stack that a thread takes its samples on.
 *
 * The agent's is used where the thread has none, since its own stack may be small or nearly full. It also
 * replaces any smaller one of the host's, which may have no room for a sample in the middle of a handler, or
 * have been freed by a host that expects no signal but a crash. All of this is signal-safe. */
#pragma once

#include "threads/host_thread.h"

extern struct pool signal_stack_pool __attribute__((visibility("hidden")));

/* Given the calling thread's signal stack, returns whether to set it to what `*stack` now says. */
bool signal_stack_offer(struct host_thread *thread, stack_t *stack);

/* Makes that offer to the calling thread, and acts on it. Call it in a critical section. */
void signal_stack_take(struct host_thread *thread, bool has_none);

/* Gives the calling thread the host's own back, likewise. */
void signal_stack_leave(struct host_thread *thread);

void signal_stack_free(struct host_thread *thread);

/* Whether the thread has done without, because they would take too much of the host's address space. */
bool signal_stack_is_missing(const struct host_thread *thread);

/* Turns the kernel's account of the calling thread's signal stack into what the host expects. */
void signal_stack_hide(const struct host_thread *thread, stack_t *stack);
