#include "record/sample.h"

#include "unwind/cancellation.h"

/* The first frame, from this one down, that is sure to have an exit coming. */
static struct frame *first_certain(const struct counted_calls *calls, struct frame *frame)
{
    while (frame > calls->root && calls->recorder && recorder_frame_is_stale(calls->recorder, frame))
        frame = frame_below(frame);
    return frame > calls->root ? frame : NULL;
}

static struct frame *top_of(const struct counted_calls *calls)
{
    return first_certain(calls, calls->top);
}

static struct frame *below(const struct counted_calls *calls, struct frame *frame)
{
    return first_certain(calls, frame_below(frame));
}

enum walk_end sample_walk(struct walker *walker, const struct counted_calls *calls, const struct trace *last,
                          struct trace *trace)
{
    const struct frame *top = calls->are_followed ? top_of(calls) : NULL;
    walker->stop_return = top ? top->call_site : 0;
    walker->stop_sp = top ? top->sp : 0;
    /* A signal stack may be anywhere. */
    walker->stop_end = top && top->sp <= calls->end ? calls->end : UINTPTR_MAX;
    return walk(walker, last, trace);
}

uintptr_t sample_outer_sp(const struct trace *trace)
{
    unsigned position = 0;
    while (position + 1 < trace->depth && (!position || trace->frames[position].row.kind != ROW_MISSING))
        position++;
    return trace->frames[position].sp;
}

enum sample_calls sample_choose_calls(const struct stack *stack, const struct fiber *fiber, uintptr_t end,
                                      uintptr_t outer_sp)
{
    const struct known_stack *own = &stack->own_bounds;
    if (fiber)
        return fiber == stack->fiber ? CALLS_CURRENT : CALLS_FIBER;
    if (known_stack_may_hold(own, outer_sp) || stack_is_near(outer_sp, own->end))
        return stack->is_fiber ? CALLS_OWN : CALLS_CURRENT;
    return stack_is_signal_sp(stack, outer_sp) || stack_is_near(outer_sp, end) ? CALLS_CURRENT : CALLS_NONE;
}

enum walk_end sample_end_at_fiber(struct trace *trace, enum walk_end end, uintptr_t fibers_end)
{
    const struct machine_frame *last = &trace->frames[trace->depth - 1];
    if (end != WALK_LOST ||
        last->sp + (last->row.kind == ROW_FROM_SP ? last->row.cfa_offset : 0) < fibers_end)
        return end;
    while (trace->depth > 1 && trace->frames[trace->depth - 1].sp >= fibers_end)
        trace->depth--;
    return WALK_WHOLE;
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

static void anchor_to_calls(struct sample *sample, const struct counted_calls *calls, struct trace *trace,
                            enum walk_end end)
{
    struct frame *frame = top_of(calls);
    unsigned position = 0;
    if (end == WALK_WHOLE) {
        while (frame && !sample_find_frame(trace, frame, &position))
            frame = position + 1 < trace->depth ? below(calls, frame) : NULL;
        if (frame)
            trace->depth = position + 1;
    }
    sample->follows_calls = frame != NULL;
    if (frame)
        sample->anchors[sample->anchor_count++] = (struct anchor){.node = LOAD_ACQUIRE(frame->node)};
}

/* Of too many scopes, the innermost are kept. Those beyond a cut go before all the frames. */
static void anchor_to_scopes(struct sample *sample, const struct counted_calls *calls,
                             const struct trace *trace)
{
    unsigned position = 0, count = 0;
    for (struct frame *frame = top_of(calls); frame && count < SAMPLE_MAX_ANCHORS;
         frame = below(calls, frame)) {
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
static void fold_hook(const struct landmarks *marks, struct trace *trace)
{
    unsigned hook = trace->depth;
    for (unsigned position = 0; position < trace->depth && trace->frames[position].row.kind != ROW_COMPLEX;
         position++)
        if (trace->frames[position].address - marks->hooks_start < marks->hooks_end - marks->hooks_start ||
            location_equals(trace->frames[position].location, LOCATION_HOOK))
            hook = position;
    if (hook == trace->depth)
        return;
    trace->frames[hook].location = LOCATION_HOOK;
    trace_drop_inner(trace, hook);
}

static struct location location_from_root(const struct trace *trace, unsigned depth)
{
    return trace->frames[trace->depth - 1 - depth].location;
}

size_t sample_most_bytes(const struct counted_calls *calls, const struct trace *trace)
{
    size_t running = calls->top ? (size_t)(calls->top - calls->root) : 0;
    return SAMPLE_BYTES(MIN(running, calls->are_followed ? 1 : SAMPLE_MAX_ANCHORS), trace->depth) +
           sizeof(struct allocation);
}

void sample_write(struct sample *sample, const struct address_space *space, const struct counted_calls *calls,
                  const struct trace *last, struct trace *trace, enum walk_end end)
{
    *sample = (struct sample){.is_whole = end == WALK_WHOLE || end == WALK_STOPPED};
    fold_hook(&space->landmarks, trace);
    cancellation_fold(space, trace);
    if (calls->are_followed)
        anchor_to_calls(sample, calls, trace, end);
    else
        anchor_to_scopes(sample, calls, trace);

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
