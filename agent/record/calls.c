#include "record/calls.h"

#include "base/clock.h"
#include "record/code.h"
#include "record/hooks.h"
#include "record/switches.h"
#include "unwind/machine.h"

/* From the `sp` of a hook at a function's very start or end up to the stack pointer of its caller. */
#define LEVEL_FRAME_BYTES (MACHINE_RECORD_TOPS_FRAME ? 8 : 16)

static void pop(struct recorder *recorder, struct frame *top)
{
    STORE_RELEASE(recorder->stack.top, frame_below(top));
}

/* A process that takes no samples would otherwise never get its memory back. */
static bool has_requests(const struct recorder *recorder)
{
    const struct shared *shared = shared_now();
    return !LOAD_RELAXED(recorder->limit) ||
           (shared && LOAD_RELAXED(shared->chores) & (CHORE_RECLAIM | CHORE_RENEW) &&
            !this_thread.is_ignored);
}

/* No switch is followed under a hook that has been interrupted, which may be in the middle of one. */
static void drop_ended(struct recorder *recorder, const struct hook_call *call)
{
    struct stack *stack = &recorder->stack;
    while (stack_has_interrupted_hook(stack) && stack_top_has_ended(stack, call))
        recorder_unwind_to(recorder, frame_below(LOAD_RELAXED(stack->top)));
    if (stack_has_interrupted_hook(stack))
        return;
    if (switches_follow_entry(recorder, call))
        recorder_unwind_to(recorder, stack->root);
    while (LOAD_RELAXED(stack->top) != stack->root && stack_top_has_ended(stack, call))
        recorder_unwind_to(recorder, frame_below(LOAD_RELAXED(stack->top)));
}

/* The distance to a signal stack is never learnt, since a call from there may have been left by siglongjmp.
 */
static void learn_gap(const struct stack *stack, struct node *node, uintptr_t sp)
{
    uintptr_t parents_sp = LOAD_RELAXED(stack->top)->sp;
    intptr_t gap_bytes = (intptr_t)(parents_sp - sp);
    if (gap_bytes > -SAME_FRAME_BYTES &&
        stack_is_signal_sp(stack, parents_sp) == stack_is_signal_sp(stack, sp))
        node_learn_gap(node, gap_bytes);
}

struct node *calls_locate(struct recorder *recorder, const struct hook_call *call)
{
    struct stack *stack = &recorder->stack;
    drop_ended(recorder, call);
    if (!stack_has_interrupted_hook(stack)) {
        /* A siglongjmp may have left a value hook in its buffer. */
        STORE_RELEASE(recorder->shared->buffers_in_use, 0);
        if (has_requests(recorder) && !recording.answer_requests(recorder)) {
            hook_end(recorder);
            return NULL;
        }
    }
    if (!this_thread.is_ignored)
        SHARED_RAISE(has_counts);

    struct frame *top = LOAD_RELAXED(stack->top);
    struct node *node = trie_child(recorder->trie, LOAD_RELAXED(top->node), &call->site, PRIORITY_PATH);
    learn_gap(stack, node, call->sp);
    return node;
}

/* Draws the node's next timed call, and returns the shift under which this one was drawn. */
static uint8_t draw_next_timed(struct recorder *recorder, struct node *node)
{
    uint8_t shift = node->timing_shift;
    node->timing_shift = (uint8_t)latency_choose_shift(&node->latency);
    node_set_countdown(node, latency_draw_countdown(node->timing_shift, &recorder->random));
    return shift;
}

static void count_untimed(struct recorder *recorder, struct node *node)
{
    if (node_count_call(node))
        draw_next_timed(recorder, node);
}

/* Nothing is timed above an interrupted hook, which may be in the middle of a histogram. */
static void start_timing(struct recorder *recorder, struct frame *frame)
{
    frame->timing_shift = draw_next_timed(recorder, LOAD_RELAXED(frame->node));
    if (stack_has_interrupted_hook(&recorder->stack))
        return;
    if (UNLIKELY(LOAD_RELAXED(clock_is_coarse)))
        return shared_count_loss(LOST_TIMINGS, 1);
    frame->flags |= FRAME_TIMED;
    frame->start_ns = clock_now_ns();
}

HOOK_PART void calls_enter_timed(struct recorder *recorder, struct frame *frame)
{
    frame->site = frame_site(frame);
    frame->flags = 0;
    frame->fast_id = 0;
    start_timing(recorder, frame);
    STORE_RELEASE(recorder->stack.top, frame);
    hook_end(recorder);
}

/* Counts the call on `node` and pushes its frame. `interrupted_sp` is that of the hook that it has
 * interrupted, or 0. Returns false if the stack was full and the top frame stands for it. */
static bool push(struct recorder *recorder, const struct hook_call *call, struct node *node,
                 uintptr_t interrupted_sp)
{
    struct trie *trie = recorder->trie;
    struct frame *top = LOAD_RELAXED(recorder->stack.top);
    if (frame_flags(top) & FRAME_OVERFLOW) {
        count_untimed(recorder, node);
        top->untracked++;
        return false;
    }

    bool is_full =
        top >= recorder->stack.end &&
        !recorder_grow_stack(recorder, interrupted_sp || stack_has_interrupted_hook(&recorder->stack));
    struct frame *frame = LOAD_RELAXED(recorder->stack.top) + (interrupted_sp ? 2 : 1);
    frame->fast_id = 0;
    frame->sp = call->sp;
    frame->call_site = call->call_site;
    frame->site = call->site;
    frame->flags = (is_full ? FRAME_OVERFLOW : 0) | (interrupted_sp ? FRAME_INTERRUPTS : 0);
    frame->untracked = 0;
    frame->interrupted_sp = interrupted_sp;
    STORE_RELEASE(frame->node, is_full ? trie->truncated : node);

    if (frame->flags || node == trie->truncated)
        count_untimed(recorder, node);
    else if (node_count_call(node))
        start_timing(recorder, frame);
    else
        frame->fast_id = call->site.id;
    STORE_RELEASE(recorder->stack.top, frame);
    return true;
}

/* A signal handler has interrupted a hook, which may be part-way through a push or a pop. Its
 * frame goes above both, and the calls that it makes take the fast path until it returns. */
static void enter_interrupting(struct recorder *recorder, const struct hook_call *call)
{
    CRITICAL_SECTION(section);
    struct node *parent = recorder_current_node(recorder);
    struct node *node = trie_child(recorder->trie, parent, &call->site, PRIORITY_PATH);
    bool is_outermost = !stack_has_interrupted_hook(&recorder->stack);
    if (push(recorder, call, node, LOAD_RELAXED(recorder->hook_sp))) {
        if (is_outermost)
            recorder->stack.interrupting = LOAD_RELAXED(recorder->stack.top);
        hook_end(recorder);
    }
}

HOOK_PART void calls_enter(uintptr_t id, uintptr_t call_site, uintptr_t pc, uintptr_t sp, enum site_kind kind)
{
    if (kind == SITE_FUNCTION && recording.mode == MODE_SAMPLE)
        return;
    struct recorder *recorder = recorder_attach(LOST_CALLS, 1);
    if (!recorder)
        return;
    if (kind == SITE_FUNCTION && !LOAD_RELAXED(recording.is_instrumented) && !this_thread.is_ignored) {
        STORE_RELAXED(recording.is_instrumented, true);
        SHARED_RAISE(is_instrumented);
    }

    const struct hook_call call = {
        .site = {.pc = pc, .id = id, .kind = kind, .frame_words = code_frame_words(pc, sp, call_site)},
        .sp = sp,
        .call_site = call_site,
    };
    uintptr_t hook_sp = recorder_hook_sp(recorder), base = site_base(call.site, sp);
    if (hook_sp && !stack_hook_was_abandoned(&recorder->stack, hook_sp, base)) {
        enter_interrupting(recorder, &call);
        return;
    }

    hook_begin(recorder, sp);
    struct node *node = calls_locate(recorder, &call);
    if (node) {
        push(recorder, &call, node, 0);
        hook_end(recorder);
    }
}

static void finish_timing(struct recorder *recorder, const struct frame *frame, uint64_t now_ns)
{
    bool has_moved = frame->flags & FRAME_RELABELLED && !stack_has_interrupted_hook(&recorder->stack);
    struct node *node = has_moved ? recorder_entry_node(recorder, frame) : LOAD_RELAXED(frame->node);
    if (!latency_add(&node->latency, recorder->trie->arena, now_ns - frame->start_ns, frame->timing_shift))
        shared_count_loss(LOST_TIMINGS, 1);
}

/* Hands the recorder back to the hook that this frame's signal handler interrupted. */
static void exit_interrupting(struct recorder *recorder, struct frame *frame)
{
    CRITICAL_SECTION(section);
    pop(recorder, frame);
    hook_begin(recorder, frame->interrupted_sp);
}

/* Returns the recorder's hook_sp, to put back if no frame ends. */
static ALWAYS_INLINE uintptr_t begin_exit(struct recorder *recorder, uintptr_t id, uintptr_t sp)
{
    uintptr_t outer_sp = LOAD_RELAXED(recorder->hook_sp);
    hook_begin(recorder, sp);
    if (LOAD_RELAXED(recorder->stack.top)->sp != sp && outer_sp == HOOK_IDLE &&
        !stack_has_interrupted_hook(&recorder->stack))
        switches_follow_exit(recorder, id, sp);
    return outer_sp;
}

static void end_frame(struct recorder *recorder, struct frame *frame, uintptr_t outer_sp)
{
    unsigned flags = frame ? frame_flags(frame) : 0;
    uint64_t now_ns = flags & FRAME_TIMED ? clock_now_ns() : 0;

    if (!frame || (flags & FRAME_OVERFLOW && frame->untracked)) {
        if (frame)
            frame->untracked--;
        /* No frame ends, so a hook that this handler interrupted is still to finish. */
        hook_begin(recorder, outer_sp);
        return;
    }

    if (LOAD_RELAXED(recorder->stack.top) != frame)
        recorder_unwind_to(recorder, frame);
    if (flags & FRAME_INTERRUPTS) {
        exit_interrupting(recorder, frame);
        return;
    }
    if (flags & FRAME_TIMED)
        finish_timing(recorder, frame, now_ns);
    pop(recorder, frame);
    hook_end(recorder);
}

HOOK_PART void calls_exit(uintptr_t id, uintptr_t sp, bool is_tail_call)
{
    struct recorder *recorder = recorder_attach(LOST_CALLS, 0);
    if (!recorder)
        return;
    uintptr_t outer_sp = begin_exit(recorder, id, sp);
    end_frame(recorder, stack_find_exit(&recorder->stack, id, sp, is_tail_call), outer_sp);
}

HOOK_PART void calls_exit_level(uintptr_t id, uintptr_t sp)
{
    struct recorder *recorder = recorder_attach(LOST_CALLS, 0);
    if (!recorder)
        return;
    uintptr_t outer_sp = begin_exit(recorder, id, sp);
    /* A recursive call that began before the function was patched must not end its caller's frame. */
    const struct frame *top = LOAD_RELAXED(recorder->stack.top);
    bool has_no_frame = top->sp > sp && frame_site(top).id == id && !(frame_flags(top) & FRAME_OVERFLOW);
    end_frame(recorder,
              has_no_frame ? NULL : stack_find_exit(&recorder->stack, id, sp + LEVEL_FRAME_BYTES, true),
              outer_sp);
}

void calls_relabel(struct recorder *recorder, uintptr_t sp)
{
    if (!recorder_is_idle(recorder) || stack_has_interrupted_hook(&recorder->stack))
        return recorder_request(recorder, REQUEST_REFRESH);
    hook_begin(recorder, sp);
    recorder_relabel(recorder, this_thread.labels);
    hook_end(recorder);
}
