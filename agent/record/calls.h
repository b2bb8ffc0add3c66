/* Entering and leaving frames, in every case that the hooks' fast paths pass up. */
#pragma once

#include "record/recorder.h"
#include "unwind/machine.h"

/* From the `sp` of a hook at a function's very start or end up to the stack pointer of its caller. */
#define LEVEL_FRAME_BYTES (MACHINE_RECORD_TOPS_FRAME ? 8 : 16)

/* Marks the recorder as in use by the hook called at `sp`, or as free. */
static ALWAYS_INLINE void hook_begin(struct recorder *recorder, uintptr_t sp)
{
    STORE_RELAXED(recorder->hook_sp, sp);
    SIGNAL_FENCE();
}

static ALWAYS_INLINE void hook_end(struct recorder *recorder)
{
    SIGNAL_FENCE();
    STORE_RELAXED(recorder->hook_sp, HOOK_IDLE);
}

/* Whether `node` is the one for this site, and nothing suggests that `top` has ended or is on another
 * stack, or that the recorder needs attention. */
static ALWAYS_INLINE bool hook_is_fast(const struct recorder *recorder, const struct frame *top,
                                       const struct node *node, uintptr_t pc, uintptr_t id, uintptr_t sp)
{
    return LIKELY(node->pc == pc) && LIKELY(node->id == id) && node_knows_gap(node, top->sp - sp) &&
           LIKELY((uintptr_t)top < (uintptr_t)LOAD_RELAXED(recorder->limit));
}

/* Fills the frame above the top and counts its call. Returns whether timing_enter must follow; if not,
 * the frame is ready to be the top. */
static ALWAYS_INLINE bool hook_fill_and_count(struct frame *frame, struct node *node, uintptr_t id,
                                              uintptr_t call_site, uintptr_t sp)
{
    frame->fast_id = id;
    frame->sp = sp;
    frame->call_site = call_site;
    STORE_RELEASE(frame->node, node);
    return node_count_call(node);
}

/* For a hook that has begun: answers requests. Returns false, with the hook ended, if recording is off. */
MUST_USE bool calls_catch_up(struct recorder *recorder);

/* For a hook that has begun: follows any switch of stacks, pops the frames that have ended, answers requests,
 * and returns the call's node under the top frame. Returns NULL, with the hook ended, if recording is off. */
struct node *calls_locate(struct recorder *recorder, const struct hook_call *call);

/* The whole of an entry or exit, with any recorder or none, from a hook that has not begun. */
void calls_enter(uintptr_t id, uintptr_t call_site, uintptr_t pc, uintptr_t sp, enum site_kind kind);
void calls_exit(uintptr_t id, uintptr_t sp, bool is_tail_call);

/* The same for an exit whose hook is given the very stack pointer that the entry's was. */
void calls_exit_level(uintptr_t id, uintptr_t sp);

/* Catches up with this_thread.labels, now or at the next entry, from a hook that has not begun. */
void calls_relabel(struct recorder *recorder, uintptr_t sp);

/* The same entry for a site that is known already, as a patch's is. */
void calls_enter_site(const struct hook_call *call);

/* From now on, time goes on the paths of counted calls if the mode allows. */
void calls_note_instrumented(void);
