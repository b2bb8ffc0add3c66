#include "sample/sample.h"

#include "record/hooks.h"
#include "record/roster.h"
#include "sample/cancellation.h"
#include "sleds/doubt.h"

static bool follows_calls(void)
{
    return roster.mode == MODE_CALLS || (roster.mode == MODE_AUTO && PEEK(roster.is_instrumented));
}

/* The first frame, from this one down, that is sure to have an exit coming. */
static struct frame *first_certain(const struct recorder *recorder, struct frame *frame)
{
    while (frame > recorder->stack.root && doubt_covers(recorder, frame))
        frame = frame_below(frame);
    return frame > recorder->stack.root ? frame : NULL;
}

static struct frame *top_of(const struct recorder *recorder)
{
    return recorder ? first_certain(recorder, ACQUIRE(recorder->stack.top)) : NULL;
}

static struct frame *below(const struct recorder *recorder, struct frame *frame)
{
    return first_certain(recorder, frame_below(frame));
}

enum walk_end sample_walk(struct walker *walker, const struct recorder *recorder, const struct trail *last,
                          struct trail *trail)
{
    const struct frame *top = follows_calls() ? top_of(recorder) : NULL;
    walker->stop_return = top ? top->call_site : 0;
    walker->stop_sp = top ? top->sp : 0;
    return walk(walker, last, trail);
}

bool sample_find_frame(const struct trail *trail, const struct frame *frame, unsigned *step)
{
    for (; *step + 1 < trail->depth; ++*step) {
        const struct step *caller = &trail->steps[*step + 1];
        if (caller->sp > frame->sp)
            return caller->address + 1 == frame->call_site;
    }
    return false;
}

static void anchor_to_calls(struct sample *sample, const struct recorder *recorder, struct trail *trail,
                            enum walk_end end)
{
    struct frame *frame = top_of(recorder);
    unsigned step = 0;
    if (end == WALK_WHOLE) {
        while (frame && !sample_find_frame(trail, frame, &step))
            frame = step + 1 < trail->depth ? below(recorder, frame) : NULL;
        if (frame)
            trail->depth = step + 1;
    }
    sample->follows_calls = frame != NULL;
    if (frame)
        sample->anchors[sample->anchor_count++] = (struct anchor){.node = ACQUIRE(frame->node)};
}

/* Of too many scopes, the innermost are kept. Those beyond a cut go before all the frames. */
static void anchor_to_scopes(struct sample *sample, const struct recorder *recorder,
                             const struct trail *trail)
{
    unsigned step = 0, count = 0;
    for (struct frame *frame = top_of(recorder); frame && count < SAMPLE_MAX_ANCHORS;
         frame = below(recorder, frame)) {
        if (sample_find_frame(trail, frame, &step))
            sample->anchors[count++] = (struct anchor){ACQUIRE(frame->node), trail->depth - step};
        else if (step + 1 < trail->depth)
            continue;
        else if (!sample->is_whole)
            sample->anchors[count++] = (struct anchor){ACQUIRE(frame->node), 0};
        else
            break;
    }
    for (unsigned i = 0; i < count / 2; i++) {
        struct anchor inner = sample->anchors[i];
        sample->anchors[i] = sample->anchors[count - 1 - i];
        sample->anchors[count - 1 - i] = inner;
    }
    sample->anchor_count = (uint8_t)count;
}

/* The search ends at a signal frame, since what is inside that is the host's again. */
static void fold_hook(struct trail *trail)
{
    unsigned hook = trail->depth;
    for (unsigned step = 0; step < trail->depth && trail->steps[step].row.kind != ROW_COMPLEX; step++)
        hook = hook_holds(trail->steps[step].address) ? step : hook;
    if (hook == trail->depth)
        return;
    trail->steps[hook].place = PLACE_HOOK;
    trail_drop_inner(trail, hook);
}

static struct place place_from_root(const struct trail *trail, unsigned depth)
{
    return trail->steps[trail->depth - 1 - depth].place;
}

void sample_write(struct sample *sample, const struct recorder *recorder, const struct trail *last,
                  struct trail *trail, enum walk_end end)
{
    *sample = (struct sample){.is_whole = end == WALK_WHOLE || end == WALK_STOPPED};
    fold_hook(trail);
    cancellation_fold(trail);
    if (follows_calls())
        anchor_to_calls(sample, recorder, trail, end);
    else
        anchor_to_scopes(sample, recorder, trail);

    unsigned shared = 0;
    while (shared < MIN(trail->depth, last->depth) &&
           place_equals(place_from_root(trail, shared), place_from_root(last, shared)))
        shared++;
    sample->depth = (uint16_t)trail->depth;
    sample->shared = (uint16_t)shared;
    struct place *place = (struct place *)sample_places(sample);
    for (unsigned depth = shared; depth < trail->depth; depth++)
        *place++ = place_from_root(trail, depth);
}
