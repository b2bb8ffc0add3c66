/* Something to wait on that, unlike a condition variable, is safe in a signal handler and across
 * fork, and is no cancellation point. To lose no wake-up: take a stamp, check the condition that
 * you are waiting for, then wait with the stamp. These calls may change errno. */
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

/* Returns after a post later than `stamp`, at the deadline (of clock_now_ns), or spuriously. */
void event_wait(struct event *event, uint32_t count, uint64_t deadline_ns);

/* Waits for nothing but time. */
void event_sleep(uint64_t time_ns);
