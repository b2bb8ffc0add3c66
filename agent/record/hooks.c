/* The fast paths of entering and leaving a function or scope: no lock, no allocation, no clock and
 * no stack frame. `./dev bench calls` measures them. */
#include "record/hooks.h"

#include "record/fibers.h"
#include "record/timing.h"

static ALWAYS_INLINE void push_and_count(struct recorder *recorder, struct frame *top, struct node *node,
                                         uintptr_t id, uintptr_t call_site, uintptr_t sp)
{
    struct frame *frame = top + 1;
    if (UNLIKELY(hook_fill_and_count(frame, node, id, call_site, sp)))
        return timing_enter(recorder, frame);
    STORE_RELEASE(recorder->stack.top, frame);
    hook_end(recorder);
}

/* The child was not in its first slot. It may be in a later one. */
static HOOK_PART void enter_after_miss(uintptr_t id, uintptr_t call_site, uintptr_t pc, uintptr_t sp,
                                       enum site_kind kind, struct recorder *recorder)
{
    struct frame *top = LOAD_RELAXED(recorder->stack.top);
    struct node *node = node_find_child(LOAD_RELAXED(top->node), pc, id);
    if (node && hook_is_fast(recorder, top, node, pc, id, sp))
        return push_and_count(recorder, top, node, id, call_site, sp);
    hook_end(recorder);
    calls_enter(id, call_site, pc, sp, kind);
}

static ALWAYS_INLINE void enter(uintptr_t id, uintptr_t call_site, uintptr_t pc, uintptr_t sp,
                                enum site_kind kind)
{
    struct recorder *recorder = this_thread.active;
    if (UNLIKELY(!recorder) && !LOAD_RELAXED(recording.is_on))
        return;
    if (UNLIKELY(!recorder) || !recorder_is_idle(recorder))
        return calls_enter(id, call_site, pc, sp, kind);

    hook_begin(recorder, sp);
    struct frame *top = LOAD_RELAXED(recorder->stack.top);
    struct node *node = node_guess_child(LOAD_RELAXED(top->node), pc);
    if (UNLIKELY(!hook_is_fast(recorder, top, node, pc, id, sp)))
        return enter_after_miss(id, call_site, pc, sp, kind, recorder);
    push_and_count(recorder, top, node, id, call_site, sp);
}

/* The function matches the top frame, but the stack pointer is not quite as expected. That is usual after
 * alloca, or below a caller that is not counted. */
static HOOK_PART void leave_after_miss(uintptr_t id, uintptr_t sp, bool is_tail_call,
                                       struct recorder *recorder)
{
    struct frame *top = LOAD_RELAXED(recorder->stack.top);
    bool is_same_call = (is_tail_call ? top - 1 : top)->sp > sp &&
                        (!fibers_exist() || (is_tail_call ? site_base(frame_site(top), top->sp) == sp
                                                          : stack_is_near(top->sp, sp)));
    if (is_same_call)
        STORE_RELEASE(recorder->stack.top, top - 1);
    hook_end(recorder);
    if (!is_same_call)
        calls_exit(id, sp, is_tail_call);
}

static ALWAYS_INLINE void leave(uintptr_t id, uintptr_t sp, bool is_tail_call, enum site_kind kind)
{
    struct recorder *recorder = this_thread.active;
    /* A fiber may bring its calls to a thread that has made none. */
    if (UNLIKELY(!recorder) && (!fibers_exist() || (kind == SITE_FUNCTION && recording.mode == MODE_SAMPLE)))
        return;
    if (UNLIKELY(!recorder) || !recorder_is_idle(recorder))
        return calls_exit(id, sp, is_tail_call);

    hook_begin(recorder, sp);
    struct frame *top = LOAD_RELAXED(recorder->stack.top), *below = top - 1;
    if (UNLIKELY(top->fast_id != id)) {
        hook_end(recorder);
        if (kind == SITE_FUNCTION && recording.mode == MODE_SAMPLE)
            return;
        return calls_exit(id, sp, is_tail_call);
    }
    /* After a longjmp out of recursion, or on another fiber, the function matches and the frame does not. The
     * stack pointer tells: it is the function's own, or its caller's if this hook was tail-called. */
    if (UNLIKELY((is_tail_call ? below : top)->sp != sp))
        return leave_after_miss(id, sp, is_tail_call, recorder);
    STORE_RELEASE(recorder->stack.top, below);
    hook_end(recorder);
}

static HOOK_PART void enter_as_target(uintptr_t id, uintptr_t call_site, uintptr_t pc, uintptr_t sp)
{
    targets_note_entry(id, call_site, pc, sp);
    enter(id, call_site, pc, sp, SITE_FUNCTION);
}

HOOK void __cyg_profile_func_enter(void *function, void *call_site)
{
    if (UNLIKELY(LOAD_RELAXED(recording.records_targets)))
        return enter_as_target((uintptr_t)function, (uintptr_t)call_site, CALLER_PC(), CALLER_SP());
    enter((uintptr_t)function, (uintptr_t)call_site, CALLER_PC(), CALLER_SP(), SITE_FUNCTION);
}

HOOK void __cyg_profile_func_exit(void *function, void *call_site)
{
    leave((uintptr_t)function, CALLER_SP(), CALLER_PC() == (uintptr_t)call_site, SITE_FUNCTION);
}

__attribute__((alias("__cyg_profile_func_enter"), nothrow)) void hook_own_enter(void *function,
                                                                                void *call_site);
__attribute__((alias("__cyg_profile_func_exit"), nothrow)) void hook_own_exit(void *function,
                                                                              void *call_site);

HOOK const char *ember_scope_enter_(const char *name, void *call_site)
{
    enter((uintptr_t)name, (uintptr_t)call_site, CALLER_PC(), CALLER_SP(), SITE_SCOPE);
    return name;
}

/* Never tail-called, since it is given the address of a local. */
HOOK void ember_scope_exit_(const char *const *name)
{
    leave((uintptr_t)*name, CALLER_SP(), false, SITE_SCOPE);
}
