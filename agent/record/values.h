/* Recording one value. A value site is a leaf of the call trie. `./dev bench values` measures this.
 *
 * Summaries cannot be read while they change, so each node's are double-buffered. The reporter flips
 * the thread's `buffer` and reads the old one once buffers_in_use shows that the owner is out of it. */
#pragma once

#include "record/calls.h"

/* A weight past this is taken for a mistake, such as a negative number, and is one lost value. */
#define VALUE_MAX_WEIGHT NODE_COUNT_MASK

/* Needs no barrier here, because the collector makes sure of one after a flip. */
static ALWAYS_INLINE unsigned buffer_claim_both(struct shared_thread *thread)
{
    STORE_RELAXED(thread->buffers_in_use, BOTH_BUFFERS);
    SIGNAL_FENCE();
    return LOAD_ACQUIRE(thread->buffer);
}

static ALWAYS_INLINE unsigned buffer_enter(struct shared_thread *thread)
{
    unsigned buffer = buffer_claim_both(thread);
    STORE_RELEASE(thread->buffers_in_use, (uint8_t)(buffer + 1));
    return buffer;
}

static ALWAYS_INLINE void buffer_leave(struct shared_thread *thread)
{
    STORE_RELEASE(thread->buffers_in_use, 0);
}

/* Returns false, having done nothing, unless the site is known and the value listed. `id` is the site's. */
static ALWAYS_INLINE bool values_record_known(struct recorder *recorder, uintptr_t id, enum site_kind kind,
                                              uint64_t value, uint64_t weight, uintptr_t sp)
{
    struct shared_thread *thread = recorder->shared;
    if (!recorder_is_idle(recorder) || UNLIKELY(LOAD_RELAXED(thread->buffers_in_use)) ||
        weight > VALUE_MAX_WEIGHT)
        return false;

    hook_begin(recorder, sp);
    uintptr_t pc = id + kind;
    struct frame *top = LOAD_RELAXED(recorder->stack.top);
    struct node *node = node_guess_child(LOAD_RELAXED(top->node), pc);
    if (LIKELY(hook_is_fast(recorder, top, node, pc, id, sp))) {
        /* This is too brief to be worth saying which buffer is in use. */
        struct summary *summary = LOAD_RELAXED(node->summaries[buffer_claim_both(thread)]);
        if (LIKELY(summary && summary_add_quickly(summary, value, weight))) {
            buffer_leave(thread);
            hook_end(recorder);
            return true;
        }
        buffer_leave(thread);
    }
    hook_end(recorder);
    return false;
}

/* The same for the calling thread. With recording off there is nothing to do, and so it is done. */
static ALWAYS_INLINE bool values_record_quickly(uintptr_t id, enum site_kind kind, uint64_t value,
                                                uint64_t weight, uintptr_t sp)
{
    struct recorder *recorder = this_thread.active;
    return LIKELY(recorder) ? values_record_known(recorder, id, kind, value, weight, sp)
                            : !LOAD_RELAXED(recording.is_on);
}

/* The whole of it, with any recorder or none. Not for texts. */
void values_record_slowly(uintptr_t id, enum site_kind kind, uint64_t value, uint64_t weight, uintptr_t sp);

/* The same for a text of any length, and for a short one that `number` stands for. */
void values_record_text(uintptr_t id, const char *text, uintptr_t sp);
void values_record_named(uintptr_t id, uint64_t number, const char *name, uintptr_t sp);

static ALWAYS_INLINE void values_record(uintptr_t id, enum site_kind kind, uint64_t value, uint64_t weight,
                                        uintptr_t sp)
{
    if (UNLIKELY(!values_record_quickly(id, kind, value, weight, sp)))
        values_record_slowly(id, kind, value, weight, sp);
}
