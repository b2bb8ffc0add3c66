/* Reads a sleeping thread's stack from outside. The thread gets no signal, and is not held up if it wakes. */
#pragma once

#include "collect/thread_profile.h"

/* The thread's clock must just have been read, and is brought up to date. If the result is WALL_ASLEEP,
 * `*sample` is its stack, until the next call. */
enum wall_state sleeping_stack_read(struct thread *thread, const struct sample **sample);
