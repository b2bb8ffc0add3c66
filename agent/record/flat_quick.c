/* Compiled to use no vector registers. */
#include "record/flat.h"

#include "record/flat_table.h"
#include "record/hooks.h"
#include "record/timing.h"

/* In a node's shift: the next call was drawn only to be charged, and may stand for too many to be timed. */
#define DRAWN_UNTIMED 16

static ALWAYS_INLINE struct node *find_node(const struct flat_calls *calls,
                                            const struct flat_function *function)
{
    const struct node *parent = LOAD_RELAXED(calls->parent);
    return node_find_child(parent, function->key, function->id);
}

/* The gaps are uniform, which is cheaper to draw than the geometric ones of latency.h. Returns whether this
 * call is to be timed, and sets the shift under which it was drawn. */
static bool draw_next(struct recorder *recorder, struct node *node, struct flat_timing timing, uint8_t *shift)
{
    bool is_timed = timing.has_exits && !(node->timing_shift & DRAWN_UNTIMED) && timing_is_possible();
    *shift = node->timing_shift % DRAWN_UNTIMED;
    allowance_charge(timing.allowance, *shift, 1);
    node->timing_shift = (uint8_t)(timing.has_exits ? timing.shift : timing.shift | DRAWN_UNTIMED);
    uint32_t gaps = (2U << timing.shift) - 1;
    node_set_countdown(node, 1 + (uint32_t)((random_next(&recorder->random) >> 32) * gaps >> 32));
    return is_timed;
}

static ALWAYS_INLINE bool enter_with_table(struct recorder *recorder, const struct flat_function *function,
                                           uintptr_t sp, struct flat_timing timing)
{
    struct flat_call call;
    struct node *node = flat_table_find(sp, &call) ? NULL : find_node(&recorder->flat, function);
    if (!node || !node_count_call(node))
        return node;
    uint8_t shift;
    if (draw_next(recorder, node, timing, &shift))
        flat_table_add(
            &(struct flat_call){sp, function, timing_now_ns(), LOAD_RELAXED(*function->burst), shift});
    return true;
}

/* A fiber's call may end on another thread, so it must not be timed in the list. */
static ALWAYS_INLINE bool may_time_on_fiber(const struct stack *stack, const struct node *node, uintptr_t sp)
{
    return (sp < stack->own_bounds.start || sp >= stack->own_bounds.end) && node_times_next_call(node) &&
           !stack_is_signal_sp(stack, sp);
}

HOOK_PART bool flat_enter_quickly(struct recorder *recorder, const struct flat_function *function,
                                  uintptr_t sp, struct flat_timing timing)
{
    struct flat_calls *calls = &recorder->flat;
    if (calls->timed_sp == FLAT_IN_TABLE)
        return enter_with_table(recorder, function, sp, timing);
    struct node *node = sp < calls->timed_sp ? find_node(calls, function) : NULL;
    if (!node || may_time_on_fiber(&recorder->stack, node, sp))
        return false;
    if (!node_count_call(node))
        return true;
    uint8_t shift;
    /* Only recursion fills the list, and then its deepest calls go untimed. */
    if (!draw_next(recorder, node, timing, &shift) || calls->timed_count == FLAT_MOST_TIMED)
        return true;
    struct flat_call *call = &calls->timed[calls->timed_count];
    *call = (struct flat_call){sp, function, .burst = LOAD_RELAXED(*function->burst), .timing_shift = shift};
    calls->timed_count++;
    calls->timed_sp = sp;
    call->start_ns = timing_now_ns();
    return true;
}

HOOK_PART bool flat_exit_quickly(struct recorder *recorder, const struct flat_function *function,
                                 uintptr_t sp)
{
    struct flat_calls *calls = &recorder->flat;
    struct flat_call found;
    const bool is_in_table = calls->timed_sp == FLAT_IN_TABLE;
    if (is_in_table ? !flat_table_find(sp, &found) : sp < calls->timed_sp)
        return true;
    uint64_t now_ns = timing_now_ns();
    const struct flat_call *call = is_in_table ? &found : &calls->timed[calls->timed_count - 1];
    struct node *node = find_node(calls, function);
    if (call->sp != sp || call->function != function || call->burst != LOAD_RELAXED(*function->burst) ||
        !node || !latency_add(&node->latency, NULL, now_ns - call->start_ns, call->timing_shift))
        return false;
    if (is_in_table)
        flat_table_remove(sp);
    else
        flat_pop(calls);
    return true;
}
