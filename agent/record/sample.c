#include "record/sample.h"

#include "record/hooks.h"
#include "unwind/cancellation.h"

static bool follows_calls(void)
{
    return recording.mode == MODE_CALLS ||
           (recording.mode == MODE_AUTO && LOAD_RELAXED(recording.is_instrumented));
}

/* The first frame, from this one down, that is sure to have an exit coming. */
static struct frame *first_certain(const struct recorder *recorder, struct frame *frame)
{
    while (frame > recorder->stack.root && recorder_frame_is_stale(recorder, frame))
        frame = frame_below(frame);
    return frame > recorder->stack.root ? frame : NULL;
}

static struct frame *top_of(const struct recorder *recorder)
{
    return recorder ? first_certain(recorder, LOAD_ACQUIRE(recorder->stack.top)) : NULL;
}

static struct frame *below(const struct recorder *recorder, struct frame *frame)
{
    return first_certain(recorder, frame_below(frame));
}

enum walk_end sample_walk(struct walker *walker, const struct recorder *recorder, const struct trace *last,
                          struct trace *trace)
{
    const struct frame *top = follows_calls() ? top_of(recorder) : NULL;
    walker->stop_return = top ? top->call_site : 0;
    walker->stop_sp = top ? top->sp : 0;
    return walk(walker, last, trace);
}

bool sample_find_frame(const struct trace *trace, const struct frame *frame, unsigned *position)
{
    for (; *position + 1 < trace->depth; ++*position) {
        const struct machine_frame *caller = &trace->frames[*position + 1];
        if (caller->sp > frame->sp)
            return caller->address + 1 == frame->call_site;
    }
    return false;
}

static void anchor_to_calls(struct sample *sample, const struct recorder *recorder, struct trace *trace,
                            enum walk_end end)
{
    struct frame *frame = top_of(recorder);
    unsigned position = 0;
    if (end == WALK_WHOLE) {
        while (frame && !sample_find_frame(trace, frame, &position))
            frame = position + 1 < trace->depth ? below(recorder, frame) : NULL;
        if (frame)
            trace->depth = position + 1;
    }
    sample->follows_calls = frame != NULL;
    if (frame)
        sample->anchors[sample->anchor_count++] = (struct anchor){.node = LOAD_ACQUIRE(frame->node)};
}

/* Of too many scopes, the innermost are kept. Those beyond a cut go before all the frames. */
static void anchor_to_scopes(struct sample *sample, const struct recorder *recorder,
                             const struct trace *trace)
{
    unsigned position = 0, count = 0;
    for (struct frame *frame = top_of(recorder); frame && count < SAMPLE_MAX_ANCHORS;
         frame = below(recorder, frame)) {
        if (sample_find_frame(trace, frame, &position))
            sample->anchors[count++] = (struct anchor){LOAD_ACQUIRE(frame->node), trace->depth - position};
        else if (position + 1 < trace->depth)
            continue;
        else if (!sample->is_whole)
            sample->anchors[count++] = (struct anchor){LOAD_ACQUIRE(frame->node), 0};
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
static void fold_hook(struct trace *trace)
{
    unsigned hook = trace->depth;
    for (unsigned position = 0; position < trace->depth && trace->frames[position].row.kind != ROW_COMPLEX;
         position++)
        hook = hook_contains(trace->frames[position].address) ? position : hook;
    if (hook == trace->depth)
        return;
    trace->frames[hook].location = LOCATION_HOOK;
    trace_drop_inner(trace, hook);
}

static struct location location_from_root(const struct trace *trace, unsigned depth)
{
    return trace->frames[trace->depth - 1 - depth].location;
}

void sample_write(struct sample *sample, const struct recorder *recorder, const struct trace *last,
                  struct trace *trace, enum walk_end end)
{
    *sample = (struct sample){.is_whole = end == WALK_WHOLE || end == WALK_STOPPED};
    fold_hook(trace);
    cancellation_fold(trace);
    if (follows_calls())
        anchor_to_calls(sample, recorder, trace, end);
    else
        anchor_to_scopes(sample, recorder, trace);

    unsigned shared = 0;
    while (shared < MIN(trace->depth, last->depth) &&
           location_equals(location_from_root(trace, shared), location_from_root(last, shared)))
        shared++;
    sample->depth = (uint16_t)trace->depth;
    sample->shared = (uint16_t)shared;
    struct location *location = (struct location *)sample_locations(sample);
    for (unsigned depth = shared; depth < trace->depth; depth++)
        *location++ = location_from_root(trace, depth);
}
