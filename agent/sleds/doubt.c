#include "sleds/doubt.h"

#include "record/code.h"
#include "record/member.h"
#include "record/thread.h"
#include "sleds/sleds.h"

static const struct sled_function *function_in_doubt(const struct recorder *recorder,
                                                     const struct frame *frame)
{
    uint32_t known_epoch = PEEK(recorder->sled_epoch);
    if (known_epoch == ACQUIRE(sleds.epoch) || frame_flags(frame) & FRAME_OVERFLOW)
        return NULL;
    const struct sled_function *function = sleds_find(frame_site(frame).id);
    return function && PEEK(function->unpatched_epoch) > known_epoch ? function : NULL;
}

bool doubt_covers(const struct recorder *recorder, const struct frame *frame)
{
    return function_in_doubt(recorder, frame);
}

struct inquiry {
    struct recorder *recorder;
    struct trail trail; /* walked when it is first needed */
};

static bool is_running(struct inquiry *inquiry, const struct frame *frame, uintptr_t function)
{
    if (!inquiry->trail.steps)
        inquiry->trail = sampler_walk_here(&this_thread.member->sampler);
    unsigned step = 0;
    return sample_find_frame(&inquiry->trail, frame, &step) &&
           code_function_start(inquiry->trail.steps[step].address) == function;
}

static bool is_to_stay(void *context, struct frame *frame)
{
    struct inquiry *inquiry = context;
    const struct sled_function *function = function_in_doubt(inquiry->recorder, frame);
    if (!function)
        return true;
    /* It may be a later call from the same place. */
    frame->flags &= (uint8_t)~FRAME_TIMED;
    return PEEK(function->is_patched) && is_running(inquiry, frame, function->address);
}

void doubt_resolve(struct recorder *recorder)
{
    uint32_t epoch = ACQUIRE(sleds.epoch);
    /* Frames that last through a pause are worth keeping until it is over. */
    if (epoch == PEEK(recorder->sled_epoch) || epoch % 2)
        return;
    recorder_keep_frames(recorder, is_to_stay, &(struct inquiry){.recorder = recorder});
    POKE(recorder->sled_epoch, epoch);
}
