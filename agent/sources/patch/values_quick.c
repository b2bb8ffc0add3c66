/* This file is compiled to use no vector registers. */
#include "sources/patch/values.h"

#include "record/hooks.h"
#include "record/values.h"

struct tally {
    struct summary *summary;
    struct summary_entry *entry;
};

static ALWAYS_INLINE bool find_tally(struct recorder *recorder, unsigned buffer,
                                     const struct plan_value *value, const uintptr_t *registers, uintptr_t sp,
                                     struct tally *out)
{
    if (UNLIKELY(plan_value_reads_memory(value)))
        return false;
    uint64_t number = patch_value_bits(value, registers[value->source % 32]);
    uintptr_t id = (uintptr_t)value->name, pc = id + patch_value_kind(value, number);
    struct frame *top = LOAD_RELAXED(recorder->stack.top);
    struct node *node = node_guess_child(LOAD_RELAXED(top->node), pc);
    if (UNLIKELY(node->pc != pc) && !(node = node_find_child(LOAD_RELAXED(top->node), pc, id)))
        return false;
    return hook_is_fast(recorder, top, node, pc, id, sp) &&
           (out->summary = LOAD_RELAXED(node->summaries[buffer])) &&
           (out->entry = summary_find_quickly(out->summary, number));
}

/* It finds where each value is counted before it counts any. */
static ALWAYS_INLINE bool add_all(struct recorder *recorder, const struct plan_value *values, unsigned count,
                                  bool is_at_exit, const uintptr_t *registers, uintptr_t sp)
{
    struct tally tallies[PLAN_MOST_VALUES], *end = tallies;
    unsigned buffer = buffer_claim_both(recorder->shared);
    for (const struct plan_value *value = values; value < values + count; value++)
        if (value->is_at_exit == is_at_exit &&
            !(registers && find_tally(recorder, buffer, value, registers, sp, end++)))
            return false;
    for (const struct tally *tally = tallies; tally < end; tally++) {
        tally->summary->total++;
        tally->entry->seen++;
    }
    return true;
}

static ALWAYS_INLINE bool record(const struct plan_value *values, unsigned count, bool is_at_exit,
                                 const uintptr_t *registers, uintptr_t sp)
{
    struct recorder *recorder = this_thread.active;
    if (UNLIKELY(!recorder) || !recorder_is_idle(recorder))
        return false;
    hook_begin(recorder, sp);
    /* While a request waits, the shared memory may have gone. */
    bool is_done =
        LIKELY(LOAD_RELAXED(recorder->limit)) && LIKELY(!LOAD_RELAXED(recorder->shared->buffers_in_use));
    if (is_done) {
        is_done = add_all(recorder, values, count, is_at_exit, registers, sp);
        buffer_leave(recorder->shared);
    }
    hook_end(recorder);
    return is_done;
}

static HOOK_PART bool record_several(const struct plan *plan, bool is_at_exit, const uintptr_t *registers,
                                     uintptr_t sp)
{
    return record(plan_values(plan), MIN(plan->value_count, PLAN_MOST_VALUES), is_at_exit, registers, sp);
}

/* One value is the usual case, and its code has no loop. */
HOOK_PART bool patch_values_record_quickly(const struct plan *plan, bool is_at_exit,
                                           const uintptr_t registers[32], uintptr_t sp)
{
    if (UNLIKELY(plan->value_count != 1))
        return record_several(plan, is_at_exit, registers, sp);
    const struct plan_value *value = plan_values(plan);
    return value->is_at_exit != is_at_exit || record(value, 1, is_at_exit, registers, sp);
}
