#include "record/flat.h"

#include "record/hooks.h"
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

/* Timed calls that were at or below `sp` are over. One that has had its exit hooks all along was unwound, and
 * stands for the untimed ones that were. */
static void drop_ended(struct recorder *recorder, uintptr_t sp)
{
    for (struct flat_calls *calls = &recorder->flat; calls->timed_sp <= sp; flat_pop(calls)) {
        const struct flat_call *call = &calls->timed[calls->timed_count - 1];
        if (call->burst == LOAD_RELAXED(*call->function->burst) && !stack_is_signal_sp(&recorder->stack, sp))
            atomic_fetch_add(&find_node(recorder, find_parent(recorder), call->function)->unwinds,
                             1U << call->timing_shift);
    }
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

HOOK_PART void flat_enter(const struct flat_function *function, uintptr_t sp, unsigned timing_shift)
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
    drop_ended(recorder, sp);
    struct node *parent = find_parent(recorder), *node = find_node(recorder, parent, function);
    atomic_store(&recorder->flat.parent, parent);
    /* A request that has come meanwhile must still stop the next call. */
    if (!atomic_load(&recorder->limit))
        STORE_RELAXED(recorder->flat.parent, &no_parent);
    if (!flat_enter_quickly(recorder, function, sp, timing_shift))
        count_untimed(node);
    hook_end(recorder);
}

HOOK_PART void flat_exit(const struct flat_function *function, uintptr_t sp)
{
    uint64_t now_ns = timing_now_ns();
    struct recorder *recorder = recorder_active();
    if (!recorder || sp < recorder->flat.timed_sp || has_interrupted_hook(recorder, sp))
        return;
    hook_begin(recorder, sp);
    drop_ended(recorder, sp - 1);
    struct flat_calls *calls = &recorder->flat;
    const struct flat_call *call = calls->timed_sp == sp ? &calls->timed[calls->timed_count - 1] : NULL;
    if (call && call->function == function && call->burst == LOAD_RELAXED(*function->burst)) {
        struct node *node = find_node(recorder, find_parent(recorder), function);
        if (!latency_add(&node->latency, recorder->trie->arena, now_ns - call->start_ns, call->timing_shift))
            shared_count_loss(LOST_TIMINGS, 1);
    }
    if (call)
        flat_pop(calls);
    hook_end(recorder);
}
