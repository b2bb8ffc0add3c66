/* What the heap's shim calls. `./dev bench heap` measures it. */
#include "record/hooks.h"

#include <errno.h>

#include "base/clock.h"
#include "base/notice.h"
#include "heap/live.h"
#include "record/values.h"
#include "shims/shim.h"

void ember_heap_begin_(bool is_first)
{
    int error = errno;
    if (!is_first)
        notice_post(NOTICE_NO_HEAP, "the heap is not being profiled, because the program has a malloc of its "
                                    "own, or its allocator is loaded before libemberline-heap");
    else if (!live_init())
        notice_post(NOTICE_NO_HEAP, "the heap is not being sampled: out of memory");
    errno = error;
}

static ALWAYS_INLINE bool is_due(size_t size)
{
    return this_thread.active && !meter_pass(&this_thread.active->meter, size);
}

static HOOK_PART bool note_slowly(uintptr_t return_address, enum site_kind kind, size_t size, uintptr_t sp)
{
    values_record_slowly(return_address, kind, size, 1, sp);
    return is_due(size);
}

HOOK bool ember_heap_note_(uintptr_t return_address, enum site_kind kind, size_t size)
{
    if (UNLIKELY(!values_record_quickly(return_address, kind, size, 1, CALLER_SP())))
        return note_slowly(return_address, kind, size, CALLER_SP());
    return is_due(size);
}

static void take_sample(struct recorder *recorder, uintptr_t return_address, uintptr_t block, size_t size)
{
    struct allocation allocation = {.bytes = meter_weigh(&recorder->meter, size, &recorder->random)};
    if (!allocation.bytes)
        return;
    struct hush hush = hush_begin();
    /* Rounded at random, so that sums come out right. */
    allocation.objects = (allocation.bytes + random_next(&recorder->random) % size) / size;
    allocation.ticket = live_add(block);
    if (!sampler_take_allocation(&this_thread.member->sampler, return_address, recorder, this_thread.labels,
                                 allocation) ||
        !allocation.ticket)
        atomic_fetch_add(&roster.lost_values, 1);
    meter_pace(&recorder->meter, clock_now_ns(), live_count());
    hush_end(&hush);
}

HOOK void ember_heap_keep_(uintptr_t return_address, const void *block, size_t size)
{
    if (block && this_thread.active && live_is_ready())
        take_sample(this_thread.active, return_address, (uintptr_t)block, size);
    /* No tail call: this frame marks the time as the agent's. */
    SIGNAL_FENCE();
}

HOOK uint64_t ember_heap_forget_(const void *block)
{
    return live_remove((uintptr_t)block);
}

void ember_heap_recall_(uint64_t ticket)
{
    if (ticket && !live_put(ticket))
        atomic_fetch_add(&roster.lost_values, 1);
}
