#include "record/calls.h"

#include "record/code.h"
#include "record/exceptions.h"
#include "record/hooks.h"
#include "record/switches.h"
#include "record/timing.h"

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

bool calls_catch_up(struct recorder *recorder)
{
    if (!stack_has_interrupted_hook(&recorder->stack)) {
        /* A siglongjmp may have left a value hook in its buffer. */
        STORE_RELEASE(recorder->shared->buffers_in_use, 0);
        if (has_requests(recorder) && !recording.answer_requests(recorder)) {
            hook_end(recorder);
            return false;
        }
    }
    if (!this_thread.is_ignored)
        SHARED_RAISE(has_counts);
    return true;
}

struct node *calls_locate(struct recorder *recorder, const struct hook_call *call)
{
    struct stack *stack = &recorder->stack;
    drop_ended(recorder, call);
    if (!calls_catch_up(recorder))
        return NULL;

    struct frame *top = LOAD_RELAXED(stack->top);
    struct node *node = trie_child(recorder->trie, LOAD_RELAXED(top->node), &call->site, PRIORITY_PATH);
    learn_gap(stack, node, call->sp);
    return node;
}

static void count_untimed(struct recorder *recorder, struct node *node)
{
    if (node_count_call(node))
        timing_draw_next(recorder, node);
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
        timing_start(recorder, frame);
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

void calls_note_instrumented(void)
{
    if (!LOAD_RELAXED(recording.is_instrumented) && !this_thread.is_ignored) {
        STORE_RELAXED(recording.is_instrumented, true);
        SHARED_RAISE(is_instrumented);
    }
}

HOOK_PART void calls_enter_site(const struct hook_call *call)
{
    struct recorder *recorder = recorder_attach(LOST_CALLS, 1);
    if (!recorder)
        return;
    uintptr_t hook_sp = recorder_hook_sp(recorder), base = site_base(call->site, call->sp);
    if (hook_sp && !stack_hook_was_abandoned(&recorder->stack, hook_sp, base)) {
        enter_interrupting(recorder, call);
        return;
    }

    hook_begin(recorder, call->sp);
    struct node *node = calls_locate(recorder, call);
    if (node) {
        push(recorder, call, node, 0);
        hook_end(recorder);
    }
}

HOOK_PART void calls_enter(uintptr_t id, uintptr_t call_site, uintptr_t pc, uintptr_t sp, enum site_kind kind)
{
    if ((kind == SITE_FUNCTION && recording.mode == MODE_SAMPLE) || !recorder_attach(LOST_CALLS, 1))
        return;
    if (kind == SITE_FUNCTION)
        calls_note_instrumented();
    struct site site = {
        .pc = pc, .id = id, .kind = kind, .frame_words = code_frame_words(id, pc, sp, call_site)};
    calls_enter_site(&(struct hook_call){site, sp, call_site});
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
    uint64_t now_ns = flags & FRAME_TIMED ? timing_now_ns() : 0;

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
    /* A scope has a real end, with any compiler. */
    if (flags & FRAME_THROWN && frame->site.kind != SITE_SCOPE && exceptions_is_in_flight(recorder, frame)) {
        recorder_unwind_to(recorder, frame_below(frame));
    } else {
        if (flags & FRAME_TIMED)
            finish_timing(recorder, frame, now_ns);
        pop(recorder, frame);
    }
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
