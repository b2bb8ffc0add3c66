#include "record/switches.h"

#include "record/exceptions.h"
#include "record/fibers.h"
#include "record/machine_stack.h"

/* Copies calls to where there is room for them. The copies name their sites, since their nodes may not last.
 */
static void park(struct parked_calls *parked, const struct recorder *runner, size_t count)
{
    const struct frame *root = runner->stack.root;
    const bool is_own = runner == this_thread.active;
    for (size_t i = 0; i < count; i++) {
        struct frame *copy = &parked->frames[i];
        *copy = root[i + 1];
        copy->site = frame_site(copy);
        copy->flags = (uint8_t)frame_flags(copy);
        /* Another fiber may leave its own exception in flight when this one resumes. */
        if (copy->flags & FRAME_THROWN && !(is_own && exceptions_is_in_flight(runner, copy)))
            copy->flags &= (uint8_t)~FRAME_THROWN;
    }
    parked->base = LOAD_RELAXED(root->node);
    parked->labels = runner->labels;
    parked->trie_serial = runner->stack.trie_serial;
    parked->patch_epoch = LOAD_RELAXED(runner->shared->patch_epoch);
    parked->forks = LOAD_RELAXED(fibers.forks);
    parked->pauses = LOAD_RELAXED(fibers.pauses);
    SIGNAL_FENCE();
    parked->count = (uint32_t)count;
}

/* Less those of a signal handler that has interrupted a hook, and the slot that it has skipped. */
static size_t count_calls(const struct stack *stack)
{
    const struct frame *top = LOAD_ACQUIRE(stack->top), *interrupting = stack->interrupting;
    bool is_interrupted = interrupting && interrupting <= top && frame_flags(interrupting) & FRAME_INTERRUPTS;
    return (size_t)((is_interrupted ? interrupting - 2 : top) - stack->root);
}

/* Takes a held fiber's calls from its runner. If that is another thread, it has run no hook since the fiber
 * left it. Its fast paths are shut, or they would go on with the old calls if the fiber came back. */
static void park_fiber(struct fiber *fiber, struct recorder *runner)
{
    /* Its nodes have gone with the shared memory. */
    if (!runner->shared)
        return STORE_RELEASE(fiber->runner, NULL);
    size_t count = count_calls(&runner->stack);
    struct frame *top = runner->stack.root + count;
    if (top->sp && !stack_is_signal_sp(&runner->stack, top->sp))
        fibers_deepen(fiber, top->sp);
    if (fibers_make_room(fiber, count))
        park(&fiber->parked, runner, count);
    else
        fibers_count_loss(runner->stack.root + 1, count);
    if (top->fast_id)
        frame_slow_exit(top);
    top->sp = FRAME_TAKEN_SP;
    STORE_RELEASE(fiber->runner, NULL);
}

static void park_own(struct recorder *recorder)
{
    struct parked_calls *parked = &recorder->stack.own_calls;
    size_t count = count_calls(&recorder->stack);
    if (count * sizeof(struct frame) <= parked->size_bytes || fibers_make_own_room(parked, count))
        park(parked, recorder, count);
    else
        fibers_count_loss(recorder->stack.root + 1, count);
}

/* Parks the running calls, and leaves the shadow stack empty and on no machine stack. */
static void switch_out(struct recorder *recorder)
{
    struct stack *stack = &recorder->stack;
    struct fiber *fiber = stack->fiber;
    if (!stack->is_fiber) {
        park_own(recorder);
    } else if (!fiber) {
        fibers_count_loss(stack->root + 1, count_calls(stack));
    } else if (fibers_hold(fiber, recorder)) {
        if (LOAD_RELAXED(fiber->runner) == recorder)
            park_fiber(fiber, recorder);
        fibers_release(fiber);
    } else {
        atomic_compare_exchange_strong(&fiber->runner, &(struct recorder *){recorder}, NULL);
    }
    STORE_RELEASE(stack->top, stack->root);
    stack->root->sp = FRAME_TAKEN_SP;
    stack->is_fiber = true;
    stack->fiber = NULL;
}

/* For calls that were parked under other labels, by another thread, or before a renewal or fork. */
static void move_frame(struct recorder *recorder, const struct parked_calls *parked, struct frame *frame)
{
    frame->fast_id = 0;
    if (parked->forks != LOAD_RELAXED(fibers.forks))
        frame->flags &= FRAME_OVERFLOW; /* The parent times these calls. */
    if (parked->labels != recorder->labels)
        frame_note_labels(frame, parked->labels);
    STORE_RELAXED(frame->node,
                  recorder_node_of(recorder->trie, LOAD_RELAXED(frame[-1].node), frame, PRIORITY_PATH));
}

/* Pushes the calls one by one, so that a signal handler finds a sound shadow stack at any point. */
static void resume(struct recorder *recorder, struct parked_calls *parked, uintptr_t end)
{
    struct stack *stack = &recorder->stack;
    size_t count = parked->pauses == LOAD_RELAXED(fibers.pauses) ? parked->count : 0;
    bool has_nodes = parked->trie_serial == stack->trie_serial && parked->labels == recorder->labels;
    parked->count = 0;
    STORE_RELEASE(stack->root->node,
                  has_nodes ? parked->base : trie_base(recorder->trie, recorder->labels, stack->is_fiber));
    stack->root->sp = end;
    for (size_t i = 0; i < count; i++) {
        if (LOAD_RELAXED(stack->top) >= stack->end && !recorder_grow_stack(recorder, false)) {
            fibers_count_loss(parked->frames + i, count - i);
            break;
        }
        struct frame *frame = LOAD_RELAXED(stack->top) + 1;
        *frame = parked->frames[i];
        if (!has_nodes)
            move_frame(recorder, parked, frame);
        STORE_RELEASE(stack->top, frame);
    }
    /* Functions may have been unpatched meanwhile. */
    if (count && parked->patch_epoch < LOAD_RELAXED(recorder->shared->patch_epoch)) {
        STORE_RELAXED(recorder->shared->patch_epoch, parked->patch_epoch);
        recorder_request(recorder, REQUEST_REFRESH);
    }
}

static void switch_to_own(struct recorder *recorder)
{
    switch_out(recorder);
    recorder->stack.is_fiber = false;
    resume(recorder, &recorder->stack.own_calls, recorder->stack.own_bounds.end);
}

/* Returns false, on no machine stack, if the fiber has just been removed or cannot be had. */
static bool switch_to_fiber(struct recorder *recorder, struct fiber *fiber, uintptr_t sp)
{
    switch_out(recorder);
    if (!fibers_hold(fiber, recorder))
        return false;
    uintptr_t end = LOAD_RELAXED(fiber->end);
    bool is_found = sp <= end && end - sp <= LOAD_RELAXED(fibers.deepest_bytes);
    if (is_found) {
        struct recorder *runner = LOAD_RELAXED(fiber->runner);
        if (runner && runner != recorder)
            park_fiber(fiber, runner);
        resume(recorder, &fiber->parked, end);
        fiber->parked.forks = LOAD_RELAXED(fibers.forks);
        recorder->stack.fiber = fiber;
        STORE_RELAXED(fiber->runner, recorder);
    }
    fibers_release(fiber);
    return is_found;
}

/* With no memory for it, a fiber's calls last only until the next switch. */
static void switch_to_end(struct recorder *recorder, const struct machine_stack *found)
{
    struct fiber *fiber = fibers_find_or_add(found->end);
    if (machine_stack_is_own(recorder, found->sp))
        STORE_RELAXED(fibers.has_inner, true);
    if (!fiber)
        switch_out(recorder);
    if (fiber && switch_to_fiber(recorder, fiber, found->end))
        fibers_deepen(fiber, found->sp);
    else
        resume(recorder, &(struct parked_calls){0}, found->end);
}

/* Goes by where hooks have run before. Returns whether that says anything of `sp`. */
static bool follow_address(struct recorder *recorder, uintptr_t sp)
{
    bool is_own = machine_stack_is_own(recorder, sp);
    struct fiber *fiber = is_own && !LOAD_RELAXED(fibers.has_inner) ? NULL : fibers_find(sp);
    if (fiber)
        return fiber == recorder->stack.fiber || switch_to_fiber(recorder, fiber, sp);
    if (is_own && recorder->stack.is_fiber)
        switch_to_own(recorder);
    return is_own;
}

/* Whether the stack that has been found may lie inside one of the current fiber's frames. */
static bool may_be_inner(const struct stack *stack, const struct machine_stack *found)
{
    const struct frame *top = LOAD_RELAXED(stack->top);
    for (const struct frame *frame = top; frame != stack->root; frame--)
        if (frame->sp >= found->sp && frame->sp <= found->end)
            return false;
    return found->verdict != STACK_OWN && found->end < stack->root->sp && top != stack->root;
}

/* The current fiber is gone if the hook runs where that used to, but on another stack. */
static void forget_if_gone(struct recorder *recorder, const struct machine_stack *found)
{
    struct stack *stack = &recorder->stack;
    struct fiber *fiber = stack->fiber;
    if (!fiber || found->sp < LOAD_RELAXED(fiber->low) || found->sp > stack->root->sp ||
        may_be_inner(stack, found))
        return;
    recorder_unwind_to(recorder, stack->root);
    switch_out(recorder);
    fibers_remove(fiber);
}

/* With no end in sight, a fiber that is known to reach that far is taken to be the one. */
static bool is_on_current_fiber(const struct stack *stack, const struct machine_stack *found)
{
    if (found->verdict == STACK_OWN || !stack->is_fiber)
        return false;
    return found->end == stack->root->sp ||
           (found->verdict == STACK_FIBER_PART && stack->fiber && found->end < stack->root->sp &&
            found->end >= LOAD_RELAXED(stack->fiber->low));
}

/* Returns whether the whole machine stack has been seen, and holds none of the calls that were current. */
static NOINLINE bool follow_frames(struct recorder *recorder, uintptr_t sp, uintptr_t base)
{
    struct stack *stack = &recorder->stack;
    const struct machine_stack found = machine_stack_identify(recorder, sp, base);
    if (found.verdict == STACK_CURRENT || is_on_current_fiber(stack, &found)) {
        if (stack->fiber && !stack_is_signal_sp(stack, found.sp))
            fibers_deepen(stack->fiber, found.sp);
        return found.verdict != STACK_CURRENT && found.end == stack->root->sp && found.sp == sp;
    }
    if (found.verdict == STACK_FIBER_PART &&
        (stack_ask_if_signal_sp(stack, found.sp) || follow_address(recorder, found.end)))
        return false;

    forget_if_gone(recorder, &found);
    if (found.verdict != STACK_OWN)
        switch_to_end(recorder, &found);
    else if (stack->is_fiber)
        switch_to_own(recorder);
    return false;
}

/* A handler on the signal stack carries on the path of the code that it has interrupted. */
static bool needs_no_search(struct recorder *recorder, uintptr_t sp)
{
    struct stack *stack = &recorder->stack;
    return stack_is_signal_sp(stack, sp) &&
           (!fibers_exist() || stack_is_signal_sp(stack, LOAD_RELAXED(stack->top)->sp)) &&
           stack_ask_if_signal_sp(stack, sp);
}

static bool is_only_stack(struct recorder *recorder, uintptr_t sp)
{
    return !fibers_exist() && !recorder->stack.is_fiber && machine_stack_is_own(recorder, sp);
}

static void notice_theft(struct recorder *recorder)
{
    struct fiber *fiber = recorder->stack.fiber;
    if (fiber && LOAD_ACQUIRE(fiber->runner) != recorder)
        switch_out(recorder);
}

enum fit {
    FIT_NONE,
    FIT_PATH,  /* the call has been made from there before, but at other distances */
    FIT_PLACE, /* it is where such a call is on the current machine stack */
};

/* Whether the hook is in the frame's own function, or in one that it has called. */
static bool is_next_to(const struct frame *frame, const struct hook_call *call, uintptr_t base)
{
    if (frame->sp == call->sp)
        return true;
    if (frame->call_site != call->call_site)
        return frame->sp == base;
    const struct site site = frame_site(frame);
    return site_base(site, frame->sp) == base || (frame->sp == base && site.id == call->site.id);
}

/* Tries the top frame as the caller, and then those that a longjmp may have gone back to. */
static enum fit fit_of_entry(const struct recorder *recorder, const struct hook_call *call, uintptr_t base)
{
    const struct stack *stack = &recorder->stack;
    const struct trie *trie = recorder->trie;
    for (struct frame *frame = LOAD_RELAXED(stack->top);; frame = frame_below(frame)) {
        if (is_next_to(frame, call, base))
            return FIT_PLACE;
        const struct node *node = node_find_child(LOAD_RELAXED(frame->node), call->site.pc, call->site.id);
        if (!node && LOAD_RELAXED(trie->has_truncated))
            node = node_find_child(trie->truncated, call->site.pc, call->site.id);
        if (node && node_knows_gap(node, frame->sp - call->sp))
            return FIT_PLACE;
        if (frame == stack->root || site_base(frame_site(frame), frame->sp) > base ||
            call->sp > stack->root->sp)
            return node || LOAD_RELAXED(trie->has_truncated) ? FIT_PATH : FIT_NONE;
    }
}

bool switches_follow_entry(struct recorder *recorder, const struct hook_call *call)
{
    const uintptr_t base = site_base(call->site, call->sp);
    notice_theft(recorder);
    enum fit fit = fit_of_entry(recorder, call, base);
    if (fit == FIT_PLACE || (fit == FIT_PATH && is_only_stack(recorder, call->sp)) ||
        needs_no_search(recorder, call->sp))
        return false;
    const uintptr_t end = recorder->stack.root->sp;
    if (follow_address(recorder, call->sp) && recorder->stack.root->sp != end &&
        fit_of_entry(recorder, call, base) == FIT_PLACE)
        return false;
    return follow_frames(recorder, call->sp, base);
}

/* `may_be_deeper` allows for alloca, once the machine stack is known. */
static bool fits_exit(const struct stack *stack, uintptr_t id, uintptr_t sp, bool may_be_deeper)
{
    const struct frame *top = LOAD_RELAXED(stack->top);
    if (sp < top->sp && !may_be_deeper)
        return false;
    struct site site = frame_site(top);
    return (site.id == id || frame_flags(top) & FRAME_OVERFLOW) && top != stack->root &&
           sp < site_base(site, top->sp) + SAME_FRAME_BYTES;
}

void switches_follow_exit(struct recorder *recorder, uintptr_t id, uintptr_t sp)
{
    if (is_only_stack(recorder, sp))
        return;
    notice_theft(recorder);
    if (fits_exit(&recorder->stack, id, sp, false) || needs_no_search(recorder, sp))
        return;
    if (!follow_address(recorder, sp) || !fits_exit(&recorder->stack, id, sp, true))
        follow_frames(recorder, sp, sp);
}

void switches_leave(struct recorder *recorder)
{
    struct stack *stack = &recorder->stack;
    stack->own_calls.count = 0;
    if (stack->is_fiber)
        switch_out(recorder);
    STORE_RELEASE(stack->top, stack->root);
}

void switches_inherit(struct recorder *recorder)
{
    struct fiber *fiber = recorder->stack.fiber;
    if (!fiber || !fibers_hold(fiber, recorder))
        return;
    /* Otherwise it had been taken from that thread, or another has run it since. */
    if (LOAD_RELAXED(recorder->stack.top)->sp != FRAME_TAKEN_SP &&
        fiber->parked.forks != LOAD_RELAXED(fibers.forks)) {
        fiber->parked.forks = LOAD_RELAXED(fibers.forks);
        STORE_RELAXED(fiber->runner, recorder);
    }
    fibers_release(fiber);
}
