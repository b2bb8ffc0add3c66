#include "sample/wall.h"

#include "base/clock.h"
#include "record/roster.h"

#define PERIOD_NS (10 * MILLISECOND_NS)

/* A fixed period would line up with the host's own timers. */
static void schedule(struct wall_sampler *sampler, uint64_t now_ns)
{
    sampler->last_ns = now_ns;
    sampler->due_ns = now_ns + PERIOD_NS / 2 + random_next(&sampler->random) % PERIOD_NS;
}

struct wall_sampler wall_sampler_start(void)
{
    struct wall_sampler sampler = {.random = clock_now_ns()};
    schedule(&sampler, clock_now_ns());
    return sampler;
}

void wall_sampler_run(struct wall_sampler *sampler)
{
    uint64_t now_ns = clock_now_ns();
    if (now_ns < sampler->due_ns)
        return;

    /* A late sample weighs more, or busy spells, which make it late, would count for too little. */
    roster_lock();
    ROSTER_EACH (recorder)
        if (!recorder->is_inherited && !PEEK(recorder->has_exited))
            atomic_fetch_add_explicit(&recorder_current_node(recorder)->wall_ns, now_ns - sampler->last_ns,
                                      memory_order_relaxed);
    roster_unlock();
    schedule(sampler, now_ns);
}
