#include "control/requests.h"

#include "base/clock.h"
#include "control/link.h"
#include "control/recording.h"
#include "record/this_process.h"
#include "sources/patch/patch.h"

/* To find a value's type, the planner may have to read much debug information. */
#define PLANNING_NS (10 * SECOND_NS)

static uint32_t ask(struct tickets *tickets)
{
    uint32_t ticket = atomic_fetch_add(&tickets->asked, 1) + 1;
    if (recording_reporter() == REPORTER_OUTSIDE)
        link_wake();
    else
        event_post(&recording_wakeup);
    return ticket;
}

static bool has_reached(const _Atomic uint32_t *count, uint32_t ticket)
{
    return (int32_t)(atomic_load(count) - ticket) >= 0;
}

static bool await(struct requests *requests, struct tickets *tickets, uint32_t ticket, uint64_t deadline_ns)
{
    for (;;) {
        uint32_t count = event_count(&requests->answers);
        if (has_reached(&tickets->answered, ticket))
            return true;
        if (clock_now_ns() >= deadline_ns || recording_reporter() == REPORTER_NONE)
            return false;
        event_wait(&requests->answers, count, deadline_ns);
    }
}

bool requests_catch_up(uint64_t deadline_ns)
{
    struct requests *requests = shared_now() ? &shared_now()->requests : NULL;
    return requests && await(requests, &requests->changes, ask(&requests->changes), deadline_ns);
}

bool requests_change(enum wanted wanted, uint64_t deadline_ns)
{
    if (shared_now())
        atomic_store(&shared_now()->requests.wanted, wanted);
    return requests_catch_up(deadline_ns);
}

static bool await_plans(void)
{
    if (recording_reporter() == REPORTER_OUTSIDE)
        recording_check_collector();
    bool has_collector = recording_reporter() == REPORTER_OUTSIDE || recording_reporter() == REPORTER_THREAD;
    return has_collector && requests_catch_up(clock_now_ns() + PLANNING_NS);
}

void requests_pin_new_code(void)
{
    patch_new_code(await_plans);
}

uint32_t requests_ask_to_flush(void)
{
    return shared_now() ? ask(&shared_now()->requests.flushes) : 0;
}

enum flush requests_await_flush(uint32_t ticket, uint64_t deadline_ns)
{
    struct requests *requests = shared_now() ? &shared_now()->requests : NULL;
    if (!requests || !await(requests, &requests->flushes, ticket, deadline_ns))
        return !requests || recording_reporter() == REPORTER_NONE ? FLUSH_FAILED : FLUSH_PENDING;
    return has_reached(&requests->delivered_flush, ticket) ? FLUSH_DELIVERED : FLUSH_FAILED;
}
