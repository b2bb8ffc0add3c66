/* What patched sleds call. This file is compiled to use no vector registers, so that the usual entry and exit
 * need save none. A tail call ends its function, as it does on the machine's stack. */
#include "record/hooks.h"

#include "record/fibers.h"
#include "record/values.h"
#include "sources/patch/sleds.h"

#define DONE ((struct sled_step){NULL})

/* Any address in the function, past its start, does for the place of its hook. */
static ALWAYS_INLINE uintptr_t pc_of(const struct sled_function *function)
{
    return function->address + sizeof(sled_switch);
}

static ALWAYS_INLINE void add_to(_Atomic uint64_t *counter)
{
    STORE_RELAXED(*counter, LOAD_RELAXED(*counter) + 1);
}

static struct sled_function *begin_slow_step(uint32_t number)
{
    const struct recorder *recorder = recorder_active();
    const struct shared *shared = shared_now();
    if (recorder)
        add_to(&recorder->shared->sled_slow_steps);
    if (shared && number < LOAD_ACQUIRE(shared->function_count))
        atomic_fetch_add_explicit(&shared->functions[number].slow_steps, 1, memory_order_relaxed);
    return &sleds.functions[number];
}

static HOOK_PART struct sled_step record_argument(uint32_t number, uintptr_t sp, uintptr_t call_site,
                                                  uintptr_t argument)
{
    if (sleds.functions[number].logs_argument)
        values_record(call_site, SITE_ARGUMENT, argument, 1, sp);
    return DONE;
}

static HOOK_PART struct sled_step enter_timed(uint32_t number, uintptr_t sp, uintptr_t call_site,
                                              uintptr_t argument)
{
    begin_slow_step(number);
    calls_enter_timed(this_thread.active, LOAD_RELAXED(this_thread.active->stack.top) + 1);
    return record_argument(number, sp, call_site, argument);
}

static HOOK_PART struct sled_step enter_slowly(uint32_t number, uintptr_t sp, uintptr_t call_site,
                                               uintptr_t argument)
{
    const struct sled_function *function = begin_slow_step(number);
    calls_enter(function->address, call_site, pc_of(function), sp, SITE_FUNCTION);
    struct recorder *recorder = recorder_active();
    /* The thread was on its way here as the function was unpatched, and may have dropped its stale frames
     * since. */
    if (recorder && !atomic_load(&function->is_patched)) {
        STORE_RELAXED(recorder->shared->sled_epoch, MIN(LOAD_RELAXED(recorder->shared->sled_epoch),
                                                        LOAD_RELAXED(function->unpatched_epoch) - 2));
        recorder_request(recorder, REQUEST_REFRESH);
    }
    return record_argument(number, sp, call_site, argument);
}

HOOK struct sled_step sled_enter(uint32_t number, uintptr_t sp, uintptr_t call_site, uintptr_t argument)
{
    const struct sled_function *function = &sleds.functions[number];
    struct recorder *recorder = this_thread.active;
    if (UNLIKELY(!recorder) && (!LOAD_RELAXED(recording.is_on) || this_thread.is_ignored))
        return DONE;
    if (UNLIKELY(!recorder) || !recorder_is_idle(recorder))
        return (struct sled_step){enter_slowly};

    hook_begin(recorder, sp);
    add_to(&recorder->shared->sled_calls);
    uintptr_t id = function->address, pc = pc_of(function);
    struct frame *top = LOAD_RELAXED(recorder->stack.top);
    struct node *node = node_guess_child(LOAD_RELAXED(top->node), pc);
    if (UNLIKELY(node->pc != pc))
        node = node_find_child(LOAD_RELAXED(top->node), pc, id);
    if (!node || !hook_is_fast(recorder, top, node, pc, id, sp) ||
        UNLIKELY(!LOAD_RELAXED(function->is_patched))) {
        hook_end(recorder);
        return (struct sled_step){enter_slowly};
    }
    if (UNLIKELY(hook_fill_and_count(top + 1, node, id, call_site, sp)))
        return (struct sled_step){enter_timed};
    STORE_RELEASE(recorder->stack.top, top + 1);
    hook_end(recorder);

    if (UNLIKELY(function->logs_argument) &&
        !values_record_quickly(call_site, SITE_ARGUMENT, argument, 1, sp))
        return (struct sled_step){record_argument};
    return DONE;
}

static HOOK_PART struct sled_step leave_slowly(uint32_t number, uintptr_t sp, uintptr_t call_site,
                                               uintptr_t argument)
{
    (void)call_site, (void)argument;
    calls_exit_level(begin_slow_step(number)->address, sp);
    return DONE;
}

HOOK struct sled_step sled_leave(uint32_t number, uintptr_t sp, uintptr_t call_site, uintptr_t argument)
{
    (void)call_site, (void)argument;
    struct recorder *recorder = this_thread.active;
    if (UNLIKELY(!recorder) && (!fibers_exist() || !LOAD_RELAXED(recording.is_on) || this_thread.is_ignored))
        return DONE;
    if (UNLIKELY(!recorder) || !recorder_is_idle(recorder))
        return (struct sled_step){leave_slowly};

    hook_begin(recorder, sp);
    struct frame *top = LOAD_RELAXED(recorder->stack.top);
    bool is_fast = LIKELY(top->fast_id == sleds.functions[number].address) && LIKELY(top->sp == sp);
    if (is_fast)
        STORE_RELEASE(recorder->stack.top, top - 1);
    hook_end(recorder);
    return (struct sled_step){is_fast ? NULL : leave_slowly};
}

#ifdef __x86_64__
HOOK struct sled_step sled_leave_by_jump(uint32_t number, uintptr_t sp, uintptr_t jump, uintptr_t flags)
{
    return sled_jump_is_taken((const uint8_t *)jump, flags) ? sled_leave(number, sp, 0, 0) : DONE;
}
#endif
