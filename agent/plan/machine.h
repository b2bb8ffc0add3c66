/* What the planner must know of the processor. It plans for the one that it runs on. */
#pragma once

#include "plan/object.h"

enum {
#ifdef __x86_64__
    MACHINE_NUMBER = EM_X86_64,
    MACHINE_RELATIVE_RELOCATION = R_X86_64_RELATIVE,
    MACHINE_JUMP_BYTES = PLAN_JUMP_BYTES,
    MACHINE_HAS_ONE_LENGTH = false,
#else
    MACHINE_NUMBER = EM_AARCH64,
    MACHINE_RELATIVE_RELOCATION = R_AARCH64_RELATIVE,
    MACHINE_JUMP_BYTES = 4,
    MACHINE_HAS_ONE_LENGTH = true,
#endif
};

enum flow {
    FLOW_ON,
    FLOW_CALL,   /* or a breakpoint. It may never come back. */
    FLOW_BRANCH, /* to its target, or on */
    FLOW_JUMP,
    FLOW_SLOT_JUMP,    /* through a pointer at a fixed address, as to another module */
    FLOW_POINTER_JUMP, /* through any other */
    FLOW_RETURN,
    FLOW_TRAP,
    FLOW_ODD, /* it leaves as no compiled function does */
};

/* What becomes of the depth of the stack pointer, or of the frame pointer. */
enum stack_effect {
    STACK_KEPT,
    STACK_GROWS,   /* by `amount`, which may be negative */
    STACK_FROM_FP, /* plus `amount` */
    STACK_TO_FP,   /* plus `amount` */
    STACK_LOST,
};

/* An instruction. */
struct step {
    uint32_t offset;
    uint32_t target;    /* of a direct jump or call, or the page of an adrp, if that is in the image */
    uint32_t reference; /* any other place in the image that it names */
    int32_t amount;
    uint8_t length;
    uint8_t flow;         /* an enum flow */
    uint8_t stack;        /* an enum stack_effect */
    bool is_filler;       /* it is what padding is made of */
    bool loads_reference; /* rather than taking its address */

    /* These are for plan/body.h, plan/exits.h and plan/sites.h to set. */
    bool is_target;  /* something leads here, besides the instruction before */
    bool is_split;   /* a jump skips its prefix */
    bool is_reached; /* from the function's entry */
    bool is_exit;
    bool is_site;     /* it is an exit whose ways in are sites, or one of those ways */
    uint32_t landing; /* where an exception that it throws lands, or 0 */
    int32_t depth;    /* of the stack before it, as in plan/frames.h */
    bool has_frame_pointer;
};

static inline uint32_t step_end(const struct step *step)
{
    return step->offset + step->length;
}

static inline bool step_goes_on(const struct step *step)
{
    return step->flow == FLOW_ON || step->flow == FLOW_CALL || step->flow == FLOW_BRANCH;
}

static inline bool step_is_direct_jump(const struct step *step)
{
    return step->flow == FLOW_JUMP || step->flow == FLOW_BRANCH;
}

/* Returns false if the `size_bytes` at `offset` do not start with an instruction. */
MUST_USE bool machine_decode(const struct object *object, const uint8_t *bytes, size_t size_bytes,
                             uint32_t offset, struct step *step);

/* What is only worth finding out about the few instructions that are near a site. */
struct traits {
    bool can_move;     /* into a stub */
    bool can_precede;  /* an entry's point: it stores only into the frame, and is soon done */
    bool can_redirect; /* it is a call that could call a stub instead */
    bool may_fault;
    bool stores_off_stack;
    bool reads_below_stack;
    uint32_t written_registers; /* a mask of DWARF numbers */
};

/* In all of these, `bytes` are the step's own. */
struct traits machine_traits(const struct step *step, const uint8_t *bytes);

/* Whether a direct jump can reach its target from a stub. */
bool machine_is_far(const struct step *step, const uint8_t *bytes);

/* Adds an instruction that can move to a point's code. Each returns false if there is no room. */
MUST_USE bool machine_copy(struct plan_point *point, const struct step *step, const uint8_t *bytes);
/* The same for a direct jump, which is made to skip `gap_bytes` after itself instead. */
MUST_USE bool machine_copy_skipping(struct plan_point *point, const struct step *step, const uint8_t *bytes,
                                    unsigned gap_bytes);
/* The same for a branch, which is made to skip them when it would have gone on. It may not be possible. */
MUST_USE bool machine_copy_inverted(struct plan_point *point, const struct step *step, const uint8_t *bytes,
                                    unsigned gap_bytes);
MUST_USE bool machine_add_jump(struct plan_point *point, uint32_t target);

/* How likely a point is to work. */
enum prospect {
    PROSPECT_NONE,
    PROSPECT_FAIR,
    PROSPECT_GOOD,
};

/* That of a relay, by where the bytes after a point with so little room lead. Those from `end` on are the
 * next function's, which may want them. */
enum prospect machine_relay_prospect(struct object *object, uint32_t offset, unsigned room_bytes,
                                     uint32_t end);

/* What the instructions up to a jump through a pointer, which is the last of them, say of it. */
enum pointer_jump {
    POINTER_JUMP_ANY,
    POINTER_JUMP_SWITCH,
    POINTER_JUMP_TAIL_CALL,
};

enum pointer_jump machine_judge_jump(const struct step *first, const struct step *jump, const uint8_t *bytes);

/* If a linker's stub is at `offset`, the slot that it jumps through; or 0. */
uint32_t machine_stub_slot(struct object *object, uint32_t offset);

/* Whether the code from there on may read the status flags before it sets them or leaves. Hand-written code
 * may return a result in those that it has set earlier. */
bool machine_needs_flags(struct object *object, uint32_t offset, bool may_return_them);

/* Whether one of XRay's entry sleds is there. */
bool machine_is_sled(struct object *object, uint32_t offset);

/* Whether a jump past the step's first byte runs the same instruction, less a prefix. */
bool machine_can_split(const uint8_t *bytes);

/* For the machines' own use. Appends to a point's code, with a link unless `target` is 0. */
static inline bool machine_append(struct plan_point *point, const void *bytes, unsigned length,
                                  unsigned link_at, uint32_t target)
{
    struct plan_link *link = point->links;
    while (link < point->links + PLAN_LINKS && link->end)
        link++;
    unsigned at = point->code_bytes;
    if (at + length > PLAN_CODE_BYTES || (target && link == point->links + PLAN_LINKS))
        return false;
    __builtin_memcpy(point->code + at, bytes, length);
    point->code_bytes = (uint8_t)(at + length);
    if (target)
        *link = (struct plan_link){target, (uint8_t)(at + link_at), point->code_bytes};
    return true;
}
