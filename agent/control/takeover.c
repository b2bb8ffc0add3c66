#include "control/takeover.h"

#include <gnu/libc-version.h>
#include <link.h>
#include <stdlib.h>

#include "base/clock.h"
#include "control/agent.h"
#include "control/recording.h"
#include "threads/registry.h"

/* A collector that has shown no sign of life for this long may only have been stopped, so it is asked. */
#define SILENCE_NS SECOND_NS

static void check_heartbeat(const struct shared *shared)
{
    static _Atomic uint32_t last_beat;
    static _Atomic uint64_t heard_ns;
    uint32_t beat = LOAD_RELAXED(shared->heartbeat);
    uint64_t now_ns = clock_now_ns(), last_ns = LOAD_RELAXED(heard_ns);
    bool is_silent = last_ns && beat == LOAD_RELAXED(last_beat);
    if (is_silent && now_ns - MIN(last_ns, now_ns) < SILENCE_NS)
        return;
    STORE_RELAXED(last_beat, beat);
    STORE_RELAXED(heard_ns, now_ns);
    if (is_silent)
        recording_check_collector();
}

static bool is_signal_frame(const struct machine_frame *frame)
{
    return frame->row.kind == ROW_COMPLEX || frame->row.kind == ROW_MISSING;
}

static bool may_hold_a_lock(const struct machine_frame *frame)
{
    const uintptr_t landmarks[] = {(uintptr_t)calloc, (uintptr_t)gnu_get_libc_version(), _r_debug.r_brk};
    bool is_in_one = false;
    for (size_t i = 0; i < ARRAY_LEN(landmarks); i++)
        is_in_one |= images_find(landmarks[i]).image == frame->location.image;
    return is_in_one;
}

/* The outermost frames are the C library's own start of a thread or program, and hold nothing. */
static bool can_start_thread(const struct trace *trace)
{
    unsigned depth = trace->depth;
    if (depth && trace->frames[depth - 1].row.kind == ROW_OUTERMOST)
        depth -= MIN(depth, trace->frames[depth - 1].location.image == IMAGE_PROGRAM ? 3 : 2);
    for (unsigned i = 0; i < depth; i++)
        if (is_signal_frame(&trace->frames[i]) || may_hold_a_lock(&trace->frames[i]))
            return false;
    return depth > 0;
}

void takeover_after_sample(const struct trace *trace)
{
    if (recording_reporter() == REPORTER_OUTSIDE)
        check_heartbeat(shared_now());
    if (recording_reporter() == REPORTER_NEEDED && trace && can_start_thread(trace))
        agent_take_over();
}

void takeover_at_safe_point(void)
{
    if (recording_reporter() == REPORTER_NEEDED && this_process_is_current())
        agent_take_over();
}

static bool is_in_signal_handler(void)
{
    CRITICAL_SECTION(section);
    struct host_thread *thread = registry_join(NULL);
    struct trace trace = thread ? sampler_walk_here(&thread->sampler) : (struct trace){0};
    for (unsigned i = 0; i < trace.depth; i++)
        if (trace.frames[i].row.kind == ROW_COMPLEX)
            return true;
    return false;
}

void takeover_before_departure(void)
{
    if (recording_reporter() == REPORTER_NEEDED && this_process_is_current() && !is_in_signal_handler())
        agent_take_over();
}
