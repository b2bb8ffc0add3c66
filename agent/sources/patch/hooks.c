/* What patched sleds and stubs call. This file is compiled to use no vector registers, so that the usual
 * entry and exit need save none. A tail call ends its function, as it does on the machine's stack. */
#include "record/hooks.h"

#include "record/fibers.h"
#include "record/timing.h"
#include "record/values.h"
#include "sources/patch/libraries.h"
#include "sources/patch/machine.h"
#include "sources/patch/patch.h"
#include "sources/patch/values.h"

#define SURGE_TIMING_SHIFT 7
#define DONE ((struct sled_step){NULL})

atomic_uint patch_slow_steps_running;
bool patch_may_lose_memory;
struct mapping patch_own_code;

/* A function's entry or exit. */
struct call {
    struct counted_function *function;
    uintptr_t sp; /* as at the entry */
    uintptr_t call_site;
};

static ALWAYS_INLINE struct call call_of(const struct sled_registers *saved, bool is_entry)
{
    struct counted_function *function = function_at(sled_number(saved) & ~SLED_IS_TAIL_CALL);
    size_t pushed_bytes = is_entry ? function->pushed_words * sizeof(uintptr_t) : 0;
    return (struct call){function, sled_sp(saved) + pushed_bytes, sled_call_site(saved, pushed_bytes)};
}

static ALWAYS_INLINE struct allowance *allowance_of(const struct counted_function *function)
{
    static struct allowance unlimited = {.limit = UINT32_MAX};
    struct shared_function *shown = function_shared(function);
    return shown ? &shown->allowance : &unlimited;
}

static HOOK_PART struct flat_timing timing_of(const struct flat_function *flat)
{
    const struct counted_function *function = (const struct counted_function *)flat;
    struct allowance *allowance = allowance_of(function);
    bool has_exits = LOAD_RELAXED(function->level) == LEVEL_FLAT;
    uint8_t shift = LOAD_RELAXED(*(has_exits ? &allowance->timing_shift : &allowance->counting_shift)) % 16;
    return (struct flat_timing){
        allowance, allowance_is_running_out(allowance) ? MAX(shift, SURGE_TIMING_SHIFT) : shift, has_exits};
}

static ALWAYS_INLINE void count_running_step(int change)
{
    if (patch_may_lose_memory)
        atomic_fetch_add(&patch_slow_steps_running, (unsigned)change);
}

/* The slow steps. They may call libraries that are patched themselves. */

struct slow_step {
    bool is_wanted, was_in_one;
    int error;
};

static void end_slow_step(const struct slow_step *step)
{
    errno = step->error;
    count_running_step(-1);
    SIGNAL_FENCE();
    this_thread.is_in_patch = step->was_in_one;
}

static struct slow_step begin_slow_step(struct call call)
{
    struct slow_step step = {.was_in_one = this_thread.is_in_patch};
    this_thread.is_in_patch = true;
    SIGNAL_FENCE();
    step.error = errno;
    count_running_step(1);
    step.is_wanted = !patch_may_lose_memory || atomic_load(&recording.is_on);
    struct shared_function *shown = step.is_wanted ? function_shared(call.function) : NULL;
    if (shown)
        atomic_fetch_add_explicit(&shown->slow_steps, 1, memory_order_relaxed);
    return step;
}

#define SLOW_STEP(name, call)                                                                                \
    const struct slow_step name __attribute__((cleanup(end_slow_step))) = begin_slow_step(call)

static void record_values(const struct sled_registers *saved, struct call call, bool is_exit)
{
    const struct plan *plan = LOAD_ACQUIRE(call.function->values);
    uintptr_t registers[32];
    sled_load_registers(saved, registers);
    if (plan)
        patch_values_record(plan, is_exit, sled_number(saved) & SLED_IS_TAIL_CALL ? NULL : registers,
                            call.sp);
    if (call.function->logs_argument && !is_exit)
        values_record(call.call_site, SITE_ARGUMENT, registers[SLED_FIRST_ARGUMENT], 1, call.sp);
}

static HOOK_PART struct sled_step record_entry_values(const struct sled_registers *saved)
{
    struct call call = call_of(saved, true);
    SLOW_STEP(step, call);
    if (step.is_wanted)
        record_values(saved, call, false);
    return DONE;
}

static void enter_path(struct call call)
{
    const struct counted_function *function = call.function;
    const struct site site = {.pc = sled_pc_of(function->flat.id),
                              .id = function->flat.id,
                              .frame_words = LEVEL_FRAME_BYTES / sizeof(uintptr_t),
                              .kind = SITE_FUNCTION};
    if (function->sleds)
        calls_note_instrumented();
    calls_enter_site(&(struct hook_call){site, call.sp, call.call_site});
    /* The thread was on its way here as the function was unpatched, and may have dropped its stale frames
     * since. */
    struct recorder *recorder = recorder_active();
    if (recorder && atomic_load(&function->level) != LEVEL_PATHS) {
        STORE_RELAXED(recorder->shared->patch_epoch, MIN(LOAD_RELAXED(recorder->shared->patch_epoch),
                                                         LOAD_RELAXED(function->unpatched_epoch) - 2));
        recorder_request(recorder, REQUEST_REFRESH);
    }
}

static HOOK_PART struct sled_step enter_slowly(const struct sled_registers *saved)
{
    struct call call = call_of(saved, true);
    SLOW_STEP(step, call);
    uint8_t level = step.is_wanted ? LOAD_ACQUIRE(call.function->level) : LEVEL_OFF;
    if (level == LEVEL_COUNT || level == LEVEL_FLAT)
        flat_enter(&call.function->flat, call.sp, timing_of);
    else if (level == LEVEL_PATHS)
        enter_path(call);
    if (level != LEVEL_OFF)
        record_values(saved, call, false);
    return DONE;
}

static HOOK_PART struct sled_step leave_slowly(const struct sled_registers *saved)
{
    struct call call = call_of(saved, false);
    SLOW_STEP(step, call);
    if (step.is_wanted)
        flat_exit(&call.function->flat, call.sp);
    if (step.is_wanted && LOAD_RELAXED(call.function->level) == LEVEL_PATHS)
        calls_exit_level(call.function->flat.id, call.sp);
    return DONE;
}

static HOOK_PART struct sled_step leave_with_values(const struct sled_registers *saved)
{
    struct call call = call_of(saved, false);
    SLOW_STEP(step, call);
    if (step.is_wanted)
        record_values(saved, call, true);
    return leave_slowly(saved);
}

static HOOK_PART struct sled_step hear_loader(const struct sled_registers *saved)
{
    (void)saved;
    libraries_hear_loader();
    return DONE;
}

/* The quick steps. Until they have seen that the recorder has no request, they leave its shared memory alone,
 * since that may have gone with a lease. */

/* The calls that a slow step makes are not the host's, and would have slow steps of their own without end. */
static ALWAYS_INLINE struct sled_step slowly(struct call call, sled_hook *step)
{
    return this_thread.is_in_patch && patch_is_own_code(call.call_site) ? DONE : (struct sled_step){step};
}

static ALWAYS_INLINE bool record_values_quickly(const struct sled_registers *saved, struct call call,
                                                bool is_exit)
{
    const struct plan *plan = LOAD_ACQUIRE(call.function->values);
    if (LIKELY(!plan) && LIKELY(is_exit || !call.function->logs_argument))
        return true;
    uintptr_t registers[32];
    sled_load_registers(saved, registers);
    if (!plan)
        return values_record_quickly(call.call_site, SITE_ARGUMENT, registers[SLED_FIRST_ARGUMENT], 1,
                                     call.sp);
    count_running_step(1);
    bool is_done = atomic_load(&recording.is_on) && recorder_active() && !call.function->logs_argument &&
                   patch_values_record_quickly(
                       plan, is_exit, sled_number(saved) & SLED_IS_TAIL_CALL ? NULL : registers, call.sp);
    count_running_step(-1);
    return is_done;
}

/* Ends the hook. */
static ALWAYS_INLINE bool enter_path_quickly(struct recorder *recorder, struct call call)
{
    uintptr_t id = call.function->flat.id, pc = sled_pc_of(id);
    struct frame *top = LOAD_RELAXED(recorder->stack.top);
    struct node *node =
        LOAD_RELAXED(recorder->limit) ? node_find_child(LOAD_RELAXED(top->node), pc, id) : NULL;
    bool is_fast = node && hook_is_fast(recorder, top, node, pc, id, call.sp);
    if (is_fast && UNLIKELY(hook_fill_and_count(top + 1, node, id, call.call_site, call.sp))) {
        if (!call.function->is_pinned)
            allowance_charge(allowance_of(call.function), node->timing_shift, PATHS_CALL_HOOKS);
        timing_enter(recorder, top + 1);
        return true;
    }
    if (is_fast)
        STORE_RELEASE(recorder->stack.top, top + 1);
    hook_end(recorder);
    return is_fast;
}

HOOK struct sled_step sled_enter(const struct sled_registers *saved)
{
    struct call call = call_of(saved, true);
    struct recorder *recorder = this_thread.active;
    if (UNLIKELY(call.function->is_loaders))
        return (struct sled_step){hear_loader};
    if (UNLIKELY(!recorder) && (!LOAD_RELAXED(recording.is_on) || this_thread.is_ignored))
        return DONE;
    if (UNLIKELY(!recorder) || !recorder_is_idle(recorder))
        return slowly(call, enter_slowly);

    hook_begin(recorder, call.sp);
    uint8_t level = LOAD_ACQUIRE(call.function->level);
    bool is_done = level == LEVEL_PATHS && enter_path_quickly(recorder, call);
    if (level != LEVEL_PATHS) {
        is_done =
            level != LEVEL_OFF && LOAD_RELAXED(recorder->limit) &&
            !stack_has_interrupted_hook(&recorder->stack) &&
            flat_enter_quickly(recorder, &call.function->flat, call.sp, timing_of(&call.function->flat));
        hook_end(recorder);
    }
    if (!is_done)
        return slowly(call, enter_slowly);
    return record_values_quickly(saved, call, false) ? DONE : slowly(call, record_entry_values);
}

static ALWAYS_INLINE bool leave_path_quickly(struct recorder *recorder, struct call call)
{
    struct frame *top = LOAD_RELAXED(recorder->stack.top);
    if (UNLIKELY(top->sp != call.sp))
        return false;
    if (UNLIKELY(top->fast_id != call.function->flat.id))
        return LOAD_RELAXED(recorder->limit) && !top->fast_id && top->site.id == call.function->flat.id &&
               timing_exit_quickly(recorder, top);
    STORE_RELEASE(recorder->stack.top, top - 1);
    return true;
}

HOOK struct sled_step sled_leave(const struct sled_registers *saved)
{
    struct call call = call_of(saved, false);
    struct recorder *recorder = this_thread.active;
    if (UNLIKELY(!recorder) && (!fibers_exist() || !LOAD_RELAXED(recording.is_on) || this_thread.is_ignored))
        return DONE;
    if (UNLIKELY(!recorder) || !record_values_quickly(saved, call, true))
        return slowly(call, leave_with_values);
    if (!recorder_is_idle(recorder))
        return slowly(call, leave_slowly);

    hook_begin(recorder, call.sp);
    bool is_done =
        LOAD_RELAXED(call.function->level) == LEVEL_PATHS
            ? leave_path_quickly(recorder, call)
            : call.sp < recorder->flat.timed_sp ||
                  (LOAD_RELAXED(recorder->limit) && !stack_has_interrupted_hook(&recorder->stack) &&
                   flat_exit_quickly(recorder, &call.function->flat, call.sp));
    hook_end(recorder);
    return is_done ? DONE : slowly(call, leave_slowly);
}

#ifdef __x86_64__
HOOK struct sled_step sled_leave_by_jump(const struct sled_registers *saved)
{
    return sled_jump_is_taken(saved) ? sled_leave(saved) : DONE;
}
#endif
