#include "base/event.h"

#include <limits.h>
#include <linux/futex.h>

#include "base/clock.h"

_Atomic uint64_t progress_steps;

void event_post(struct event *event)
{
    atomic_fetch_add(&event->posts, 1);
    KERNEL(futex, &event->posts, FUTEX_WAKE, INT_MAX);
}

void event_wait(struct event *event, uint32_t count, uint64_t deadline_ns)
{
    struct timespec deadline = clock_timespec(deadline_ns);
    KERNEL(futex, &event->posts, FUTEX_WAIT_BITSET, count, &deadline, NULL, FUTEX_BITSET_MATCH_ANY);
}

void event_sleep(uint64_t time_ns)
{
    struct event never = {0};
    event_wait(&never, 0, clock_now_ns() + time_ns);
}
