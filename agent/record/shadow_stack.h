/* A thread's shadow stack: one frame for each counted call that is running on its present machine stack.
 *
 * longjmp and some exceptions end calls without their exit hooks. This module tells, from where
 * the next hook runs, which frames those were. When in doubt it keeps a frame: a program that never
 * unwinds must never be seen to. Only the owner changes a stack; the samplers read its top node. */
#pragma once

#include "base/memory_reader.h"
#include "record/labels.h"
#include "record/node.h"

enum frame_flag {
    FRAME_ROOT = 1 << 0,
    FRAME_TIMED = 1 << 1,
    /* The first frame of a signal handler that interrupted a hook. It sits one slot further up,
     * because that hook may be filling the slot in between. */
    FRAME_INTERRUPTS = 1 << 2,
    /* The last frame of a full stack. It also stands for all the calls above it. */
    FRAME_OVERFLOW = 1 << 3,
    /* The thread's labels have changed during this timed call. */
    FRAME_RELABELLED = 1 << 4,
    /* An exception has been thrown during this call: see record/exceptions.h. */
    FRAME_THROWN = 1 << 5,
};

struct frame {
    uintptr_t fast_id; /* the site's id, or 0 if the fields below are set and the exit must see them */
    uintptr_t sp;      /* as the entry hook was called; for the root, the end of the machine stack */
    struct node *_Atomic node;
    uintptr_t call_site; /* the return address of the function, or of the one it is inlined in */

    struct site site;
    uint8_t flags;
    uint8_t timing_shift;
    uint8_t uncaught;   /* FRAME_THROWN: how many exceptions were, with that one */
    uint32_t untracked; /* FRAME_OVERFLOW: calls running above it */
    union {
        uint64_t start_ns;        /* FRAME_TIMED */
        uintptr_t interrupted_sp; /* FRAME_INTERRUPTS: the recorder's hook_sp, to put back */
    };
    label_set entry_labels; /* FRAME_RELABELLED: those that it was counted under */
};

enum {
    STACK_MAX_FRAMES = 1 << 17,
    /* Past `end`, room for an overflow frame and for a signal handler's above that. */
    STACK_SPARE_FRAMES = 4,
    /* Two stack pointers that are this close are on one machine stack. */
    SAME_FRAME_BYTES = 256,
    /* The top frame's `sp` once the calls are parked, perhaps by another thread. No hook's is near it. */
    FRAME_TAKEN_SP = 0,
};

/* The calls of a machine stack that no thread is known to be on, outermost first. Starts zeroed. */
struct parked_calls {
    struct frame *frames; /* each has its `site` and `flags` set */
    uint32_t count, size_bytes;
    /* Their nodes are under this one, and last only as long as their trie. */
    struct node *base;
    label_set labels;
    uint32_t trie_serial;
    uint32_t patch_epoch;   /* of the thread that parked them */
    uint32_t forks, pauses; /* of the fiber table, then */
};

struct stack {
    struct frame *_Atomic top;
    struct frame *root;
    struct frame *interrupting; /* the outermost FRAME_INTERRUPTS frame, unless it has been popped */
    struct frame *end;          /* a frame may be pushed while top < end */
    size_t size_bytes;          /* of the block that starts at `root` */
    uintptr_t signal_stack, signal_stack_bytes; /* the thread's sigaltstack, when last asked for */

    /* Which machine stack it is for: see record/switches.h. */
    uint8_t is_fiber;
    uint32_t trie_serial; /* of the trie that its nodes are in; no two in a process have the same */
    struct fiber *fiber;  /* NULL on the thread's own, and on a fiber that there was no memory for */
    const struct fiber_table *fibers; /* for the collector */
    struct known_stack own_bounds;
    struct parked_calls own_calls; /* while it is on a fiber */
};

/* A hook being called. */
struct hook_call {
    struct site site;
    uintptr_t sp, call_site;
};

static inline unsigned frame_flags(const struct frame *frame)
{
    return frame->fast_id ? 0 : frame->flags;
}

static inline struct site frame_site(const struct frame *frame)
{
    if (!frame->fast_id)
        return frame->site;
    const struct node *node = LOAD_RELAXED(frame->node);
    return (struct site){
        .pc = node->pc, .id = node->id, .frame_words = node->frame_words, .kind = node->kind};
}

/* Has a frame that has a `fast_id` end by the slow path, and no longer depend on its node for its site. */
static inline void frame_slow_exit(struct frame *frame)
{
    frame->site = frame_site(frame);
    frame->flags = 0;
    SIGNAL_FENCE();
    frame->fast_id = 0;
}

/* Before a frame moves out from under `labels`. Its latency is to go where its call was counted. */
static inline void frame_note_labels(struct frame *frame, label_set labels)
{
    if ((frame_flags(frame) & (FRAME_TIMED | FRAME_RELABELLED)) != FRAME_TIMED)
        return;
    frame->entry_labels = labels;
    SIGNAL_FENCE();
    frame->flags |= FRAME_RELABELLED;
}

static inline struct frame *frame_below(struct frame *frame)
{
    return frame - (frame_flags(frame) & FRAME_INTERRUPTS ? 2 : 1);
}

/* Whether some hook is waiting for a signal handler to return. A count of such frames would go
 * wrong if a pop were abandoned half-way. */
static inline bool stack_has_interrupted_hook(const struct stack *stack)
{
    const struct frame *frame = stack->interrupting;
    return frame && frame <= LOAD_RELAXED(stack->top) && frame_flags(frame) & FRAME_INTERRUPTS;
}

static inline bool stack_is_signal_sp(const struct stack *stack, uintptr_t sp)
{
    return sp - stack->signal_stack < stack->signal_stack_bytes;
}

/* The same, after asking the kernel where the signal stack is now. */
bool stack_ask_if_signal_sp(struct stack *stack, uintptr_t sp);

static inline bool stack_is_near(uintptr_t sp, uintptr_t other_sp)
{
    return sp - other_sp + SAME_FRAME_BYTES < 2 * (uintptr_t)SAME_FRAME_BYTES;
}

/* Whether the top frame's call had ended by the time of this entry or value. Not for the root. */
bool stack_top_has_ended(struct stack *stack, const struct hook_call *call);

/* Whether a hook that began at `hook_sp` and never finished was left by siglongjmp. If not, the
 * hook now running, in a frame that reaches up to `base`, is in a signal handler that interrupted it. */
bool stack_hook_was_abandoned(struct stack *stack, uintptr_t hook_sp, uintptr_t base);

/* The frame that an exit hook ends; any above it were unwound. NULL if the call began before
 * recording did. A hook that is tail-called sees the caller's stack pointer, not the function's. */
struct frame *stack_find_exit(struct stack *stack, uintptr_t id, uintptr_t sp, bool is_tail_call);
