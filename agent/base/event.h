/* Something to wait on that, unlike a condition variable, is safe in a signal handler and across fork, and is
 * no cancellation point. To lose no wake-up: read event_count, check the condition that you are waiting for,
 * then wait with that count. It may be in memory that two processes share. */
#pragma once

#include "base/base.h"

struct event {
    _Atomic uint32_t posts;
};

static inline uint32_t event_count(struct event *event)
{
    return atomic_load(&event->posts);
}

/* Wakes every waiter. */
void event_post(struct event *event);

/* Returns once the count has passed `count`, at the deadline (of clock_now_ns), or spuriously. */
void event_wait(struct event *event, uint32_t count, uint64_t deadline_ns);

/* A sleep that is no cancellation point. */
void event_sleep(uint64_t time_ns);

/* Counts the steps of harvesting, naming and encoding, so that a thread that waits for the reporter can tell
 * a slow one from a stuck one. CPU time would not do, since waiting for an allocator's lock can use some. */
extern _Atomic uint64_t progress_steps;

static inline void progress_note(void)
{
    STORE_RELAXED(progress_steps, LOAD_RELAXED(progress_steps) + 1);
}
