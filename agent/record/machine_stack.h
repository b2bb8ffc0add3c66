/* Finds out which machine stack a hook is on, by unwinding it. Distances cannot tell: a large frame may span
 * many fibers' stacks, and one of those may lie inside a frame. */
#pragma once

#include "record/recorder.h"

enum stack_verdict {
    STACK_CURRENT,    /* one of the shadow stack's calls is running on it */
    STACK_OWN,        /* the thread's */
    STACK_FIBER,      /* unwound to its end */
    STACK_FIBER_PART, /* as far as there were rules to unwind it by */
};

struct machine_stack {
    enum stack_verdict verdict;
    uintptr_t sp;  /* the hook's; or on a signal stack, that of the code which the signal interrupted */
    uintptr_t end; /* how far up it was unwound */
};

/* Whether `sp` is in the thread's own stack, as it also is in a fiber inside that. Owner only. */
static inline bool machine_stack_is_own(struct recorder *recorder, uintptr_t sp)
{
    struct known_stack *own = &recorder->stack.own_bounds;
    return sp < own->end && (sp >= own->start || known_stack_may_reach(own, sp));
}

/* From a hook that has begun, and that has interrupted none. `base` is at most its function's caller's stack
 * pointer. */
struct machine_stack machine_stack_identify(struct recorder *recorder, uintptr_t sp, uintptr_t base);

struct caller {
    uintptr_t pc, sp;
};

/* Where the function that has called a hook at `sp` returns to, by its unwind rules; or zeros. From that
 * hook. */
struct caller machine_stack_find_caller(uintptr_t sp);

/* As walk_frame_bytes, with little use of the stack. Also 0 if there is no memory. */
size_t machine_stack_frame_bytes(uintptr_t return_address);

/* Frees the working space of one that siglongjmp has cut short. */
void machine_stack_clean_up(struct recorder *recorder);
