/* Where a sleeping thread is waiting. The reporter reads its stack from outside: the thread gets no
 * signal, and is not held up if it wakes. */
#pragma once

#include "threads/tasks.h"

/* Working space, for one look at a time. */
struct wall;

/* Returns something to free(), or NULL if there is no memory. */
struct wall *wall_create(void);

enum wall_state {
    WALL_RUNNING,
    WALL_ASLEEP,
    WALL_UNKNOWN, /* it kept waking while its stack was read */
    WALL_STATES
};

/* `*cpu_ns` is the thread's CPU clock, just read, and is brought up to date. If the thread is asleep,
 * `*sample` has no weight and is valid until the next look. */
enum wall_state wall_look(struct wall *wall, const struct tasks *tasks, const struct host_thread *thread,
                          uint64_t *cpu_ns, const struct sample **sample);
