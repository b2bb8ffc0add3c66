#include "record/flat.h"

#include "record/fibers.h"
#include "record/flat_table.h"
#include "record/hooks.h"
#include "record/machine_stack.h"
#include "record/timing.h"

static struct node *_Atomic no_children = &no_node;
struct node no_parent = {.children = &no_children};

static struct node *find_parent(struct recorder *recorder)
{
    /* Even, since those of labels are odd. */
    const struct site site = {.pc = 2, .id = 2, .kind = SITE_ANY_CALLER};
    return trie_child(recorder->trie, trie_base(recorder->trie, recorder->labels, false), &site,
                      PRIORITY_FUNCTION);
}

static struct node *find_node(struct recorder *recorder, struct node *parent,
                              const struct flat_function *function)
{
    const struct site site = {.pc = function->key, .id = function->id, .kind = SITE_FUNCTION};
    return trie_child(recorder->trie, parent, &site, PRIORITY_FUNCTION);
}

/* One that has had its exit hooks all along was unwound, and stands for the untimed ones that were. */
static void count_unwind(struct recorder *recorder, const struct flat_call *call)
{
    if (call->function && call->burst % 2 && call->burst == LOAD_RELAXED(*call->function->burst))
        atomic_fetch_add(&find_node(recorder, find_parent(recorder), call->function)->unwinds,
                         1U << call->timing_shift);
}

/* Whether the hook at `sp` is on a fiber. One inside the thread's own stack is looked for only if timed calls
 * would otherwise be taken to have ended. */
static bool is_on_fiber(struct recorder *recorder, uintptr_t sp, bool ends_calls)
{
    if (!machine_stack_is_own(recorder, sp))
        return !stack_ask_if_signal_sp(&recorder->stack, sp);
    return ends_calls &&
           (fibers_exist() ||
            machine_stack_identify(recorder, sp, sp + LEVEL_FRAME_BYTES).verdict == STACK_FIBER);
}

/* Moves the thread's timed calls to the table, once any thread has met a fiber. */
static void follow_fibers(struct recorder *recorder, uintptr_t sp, bool ends_calls)
{
    struct flat_calls *calls = &recorder->flat;
    if (calls->timed_sp == FLAT_IN_TABLE ||
        !(flat_table_has_started() || is_on_fiber(recorder, sp, ends_calls)))
        return;
    CRITICAL_SECTION(section);
    if (flat_table_start()) {
        fibers_note();
        recording.request_refresh();
    }
    for (; calls->timed_count; calls->timed_count--)
        flat_table_add(&calls->timed[calls->timed_count - 1]);
    calls->timed_sp = FLAT_IN_TABLE;
}

/* Takes the timed call that waits at `sp`, if there is one. Any below it in the list are over. */
static bool take_timed(struct recorder *recorder, uintptr_t sp, struct flat_call *call)
{
    struct flat_calls *calls = &recorder->flat;
    if (calls->timed_sp == FLAT_IN_TABLE) {
        bool is_found = flat_table_find(sp, call);
        flat_table_remove(sp);
        return is_found;
    }
    while (calls->timed_sp <= sp) {
        *call = calls->timed[calls->timed_count - 1];
        flat_pop(calls);
        if (call->sp == sp)
            return true;
        if (!stack_is_signal_sp(&recorder->stack, sp))
            count_unwind(recorder, call);
    }
    return false;
}

/* The interrupted hook may be in the middle of the list, or of a histogram. */
static bool has_interrupted_hook(struct recorder *recorder, uintptr_t sp)
{
    uintptr_t hook_sp = recorder_hook_sp(recorder);
    return stack_has_interrupted_hook(&recorder->stack) ||
           (hook_sp && !stack_hook_was_abandoned(&recorder->stack, hook_sp, sp));
}

static void count_untimed(struct node *node)
{
    if (node_count_call(node))
        node_set_countdown(node, 1);
}

HOOK_PART void flat_enter(const struct flat_function *function, uintptr_t sp, flat_timing_reader *timing_of)
{
    struct recorder *recorder = recorder_attach(LOST_CALLS, 1);
    if (!recorder)
        return;
    if (has_interrupted_hook(recorder, sp)) {
        CRITICAL_SECTION(section);
        return count_untimed(find_node(recorder, find_parent(recorder), function));
    }
    hook_begin(recorder, sp);
    if (!calls_catch_up(recorder))
        return;
    struct flat_call ended;
    follow_fibers(recorder, sp, recorder->flat.timed_sp <= sp);
    if (take_timed(recorder, sp, &ended))
        count_unwind(recorder, &ended);
    struct node *parent = find_parent(recorder), *node = find_node(recorder, parent, function);
    atomic_store(&recorder->flat.parent, parent);
    /* A request that has come meanwhile must still stop the next call. */
    if (!atomic_load(&recorder->limit))
        STORE_RELAXED(recorder->flat.parent, &no_parent);
    if (!flat_enter_quickly(recorder, function, sp, timing_of(function)))
        count_untimed(node);
    hook_end(recorder);
}

HOOK_PART void flat_exit(const struct flat_function *function, uintptr_t sp)
{
    uint64_t now_ns = timing_now_ns();
    struct recorder *recorder = flat_table_has_started() ? recorder_attach(LOST_CALLS, 0) : recorder_active();
    if (!recorder || sp < recorder->flat.timed_sp || has_interrupted_hook(recorder, sp))
        return;
    hook_begin(recorder, sp);
    struct flat_call call;
    follow_fibers(recorder, sp, recorder->flat.timed_sp < sp);
    if (take_timed(recorder, sp, &call) && call.function == function &&
        call.burst == LOAD_RELAXED(*function->burst)) {
        struct node *node = find_node(recorder, find_parent(recorder), function);
        if (!latency_add(&node->latency, recorder->trie->arena, now_ns - call.start_ns, call.timing_shift))
            shared_count_loss(LOST_TIMINGS, 1);
    }
    hook_end(recorder);
}
