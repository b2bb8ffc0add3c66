#include "sources/patch/stale_frames.h"

#include "record/code.h"
#include "sources/patch/functions.h"
#include "threads/host_thread.h"

static const struct counted_function *function_if_stale(const struct recorder *recorder,
                                                        const struct frame *frame)
{
    uint32_t known_epoch = LOAD_RELAXED(recorder->shared->patch_epoch);
    if (known_epoch == LOAD_ACQUIRE(counted_functions.epoch) || frame_flags(frame) & FRAME_OVERFLOW)
        return NULL;
    const struct counted_function *function = functions_find(frame_site(frame).id);
    return function && LOAD_RELAXED(function->unpatched_epoch) > known_epoch ? function : NULL;
}

bool stale_frames_include(const struct recorder *recorder, const struct frame *frame)
{
    return function_if_stale(recorder, frame);
}

struct stale_check {
    struct recorder *recorder;
    struct trace trace; /* walked when it is first needed */
};

static bool is_running(struct stale_check *stale_check, const struct frame *frame, uintptr_t function)
{
    if (!stale_check->trace.frames)
        stale_check->trace = sampler_walk_here(&this_thread.registered->sampler);
    unsigned position = 0;
    return sample_find_frame(&stale_check->trace, frame, &position) &&
           code_function_start(stale_check->trace.frames[position].address) == function;
}

static bool is_to_stay(void *context, struct frame *frame)
{
    struct stale_check *stale_check = context;
    const struct counted_function *function = function_if_stale(stale_check->recorder, frame);
    if (!function)
        return true;
    /* It may be a later call from the same place. */
    frame->flags &= (uint8_t)~FRAME_TIMED;
    return LOAD_RELAXED(function->level) == LEVEL_PATHS && is_running(stale_check, frame, function->flat.id);
}

void stale_frames_drop(struct recorder *recorder)
{
    uint32_t epoch = LOAD_ACQUIRE(counted_functions.epoch);
    /* Frames that last through a pause are worth keeping until it is over. */
    if (epoch == LOAD_RELAXED(recorder->shared->patch_epoch) || epoch % 2)
        return;
    recorder_keep_frames(recorder, is_to_stay, &(struct stale_check){.recorder = recorder});
    STORE_RELAXED(recorder->shared->patch_epoch, epoch);
}
