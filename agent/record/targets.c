/* The targets of indirect and virtual calls. clang has a hook for them. gcc has none, so there a function's
 * entry hook examines the instruction that called it. */
#include "record/code.h"
#include "record/hooks.h"
#include "record/values.h"

#define VERDICT_BITS 12

/* Whether an entry hook opens its function's own body, in the low bit of a key for the two. */
static _Atomic uint64_t verdicts[1 << VERDICT_BITS];

HOOK void __sanitizer_cov_trace_pc_indir(uintptr_t target)
{
    if (UNLIKELY(LOAD_RELAXED(recording.records_targets)))
        this_thread.last_target_hook = CALLER_PC();
    values_record(CALLER_PC(), SITE_INDIRECT_CALL, target, 1, CALLER_SP());
}

void __sanitizer_cov_bool_flag_init(const bool *start, const bool *end)
{
    (void)start, (void)end;
}

/* A program may have code from both compilers. */
static bool was_seen_by_compiler_hook(uintptr_t call_site)
{
    uintptr_t hook_pc = this_thread.last_target_hook;
    return call_site - hook_pc < 4 * KIB && code_function_start(call_site) == code_function_start(hook_pc);
}

/* A recursive function may be inlined in itself, and then an earlier hook of that body is running. */
static bool follows_another_hook(uintptr_t function, uintptr_t call_site, uintptr_t pc, uintptr_t sp)
{
    const struct frame *top = this_thread.active ? LOAD_RELAXED(this_thread.active->stack.top) : NULL;
    return top && top->call_site == call_site && top->sp == sp && frame_site(top).pc != pc &&
           code_function_start(frame_site(top).pc) == function;
}

/* The hook of an inlined function is given the return address of the one that it is in. */
static bool opens_own_body(uintptr_t function, uintptr_t call_site, uintptr_t pc, uintptr_t sp)
{
    uint64_t key = (pc ^ (uint64_t)function << 24) << 1;
    _Atomic uint64_t *slot = &verdicts[key * 0x9e3779b97f4a7c15 >> (64 - VERDICT_BITS)];
    uint64_t verdict = LOAD_RELAXED(*slot);
    if ((verdict & ~(uint64_t)1) != key) {
        verdict =
            key | (code_function_start(pc) == function && !follows_another_hook(function, call_site, pc, sp));
        STORE_RELAXED(*slot, verdict);
    }
    return verdict & 1;
}

HOOK_PART void targets_note_entry(uintptr_t function, uintptr_t call_site, uintptr_t pc, uintptr_t sp)
{
    if (LOAD_RELAXED(recording.is_on) && code_calls_indirectly(call_site, function) &&
        opens_own_body(function, call_site, pc, sp) && !was_seen_by_compiler_hook(call_site))
        values_record(call_site, SITE_INDIRECT_CALL, function, 1, sp);
}
