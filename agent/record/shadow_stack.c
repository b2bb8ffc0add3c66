#include "record/shadow_stack.h"

#include <signal.h>

#include "base/kernel.h"
#include "record/code.h"

bool stack_ask_if_signal_sp(struct stack *stack, uintptr_t sp)
{
    stack_t current = {0};
    if (KERNEL(sigaltstack, NULL, &current) == 0) {
        stack->signal_stack = (uintptr_t)current.ss_sp;
        stack->signal_stack_bytes = current.ss_size;
    }
    return stack_is_signal_sp(stack, sp);
}

/* Corrects `seems_over`, a verdict on the code at `old_sp` drawn from comparing it with `sp`, for
 * the case that one of them is on the signal stack, which may be anywhere. */
static bool confirm_over(struct stack *stack, uintptr_t old_sp, uintptr_t sp, bool seems_over)
{
    if (!seems_over && stack_is_signal_sp(stack, old_sp) == stack_is_signal_sp(stack, sp))
        return false;

    bool was_in_handler = stack_ask_if_signal_sp(stack, old_sp);
    return was_in_handler == stack_is_signal_sp(stack, sp) ? seems_over : was_in_handler;
}

/* Whether the hook's own site is already among the frames of this one machine frame. */
static bool is_entered_again(struct frame *frame, const struct hook_call *call)
{
    for (; frame->call_site == call->call_site && frame->sp <= call->sp; frame = frame_below(frame)) {
        struct site site = frame_site(frame);
        if (site.pc == call->site.pc && site.id == call->site.id)
            return true;
    }
    return false;
}

/* Whether the hook is at the start of a function's own body, and the frame's hook was in some other. */
static bool is_another_body(const struct frame *frame, const struct hook_call *call)
{
    struct site site = frame_site(frame);
    uintptr_t id = call->site.id;
    /* Most hooks that get here are inlined, far from their function. Those need no look-up. */
    if (call->site.pc - id > 4 * KIB || site.pc - id < call->site.pc - id)
        return false;
    return code_function_start(call->site.pc) == id && code_function_start(site.pc) != id;
}

static bool seems_ended(struct frame *frame, const struct hook_call *call)
{
    uintptr_t base = site_base(frame_site(frame), frame->sp);
    bool is_not_a_caller = base <= site_base(call->site, call->sp);
    if (frame->call_site != call->call_site)
        return is_not_a_caller;

    /* The same return address: the new call is inlined in the frame's function, or is recursion, or is the
     * next call from the loop or dispatcher that the frame was unwound to. */
    return base <= call->sp || is_entered_again(frame, call) ||
           (is_not_a_caller && is_another_body(frame, call));
}

bool stack_top_has_ended(struct stack *stack, const struct hook_call *call)
{
    struct frame *top = LOAD_RELAXED(stack->top);
    return confirm_over(stack, top->sp, call->sp, seems_ended(top, call));
}

bool stack_hook_was_abandoned(struct stack *stack, uintptr_t hook_sp, uintptr_t base)
{
    return confirm_over(stack, hook_sp, base - 1, base >= hook_sp);
}

struct frame *stack_find_exit(struct stack *stack, uintptr_t id, uintptr_t sp, bool is_tail_call)
{
    struct frame *top = LOAD_RELAXED(stack->top);
    if (frame_site(top).id == id && (is_tail_call ? frame_below(top) : top)->sp >= sp)
        return top;

    /* A tail-called hook runs when its function's frame is gone, so that frame is the outermost of
     * those that are over. Otherwise it is the innermost of those that are not. */
    struct frame *outermost = NULL;
    for (struct frame *frame = top; frame != stack->root; frame = frame_below(frame)) {
        struct site site = frame_site(frame);
        if (confirm_over(stack, frame->sp, sp, site_base(site, frame->sp) <= sp)) {
            if (is_tail_call && site.id == id)
                outermost = frame;
        } else if (outermost) {
            break;
        } else if (site.id == id || frame_flags(frame) & FRAME_OVERFLOW) {
            return frame;
        }
    }
    return outermost;
}
