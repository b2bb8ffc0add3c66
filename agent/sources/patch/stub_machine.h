/* What stubs and jumps are made of on each processor. */
#pragma once

#include "sources/patch/functions.h"
#include "unwind/machine.h"

#ifdef __x86_64__
enum {
    STUB_CAN_INLINE = true,
    STUB_MOST_BYTES = 640,
    JUMP_BYTES = PLAN_JUMP_BYTES,
};
/* Less than a jump's, since a stub also refers to the image's data. */
#define STUB_REACH_BYTES (1792 * MIB)
#else
enum {
    STUB_CAN_INLINE = false,
    STUB_MOST_BYTES = 160,
    JUMP_BYTES = 4,
};
#define STUB_REACH_BYTES (127 * MIB)
#endif

struct stub_hook {
    const struct counted_function *function;
    bool is_exit;
    uint32_t number;      /* as a sled has it */
    uint8_t *start, *end; /* of its usual part, once that is written */
};

/* Each returns where it has ended. The first must come first. */
uint8_t *stub_write_hook(uint8_t *at, struct stub_hook *hook);
uint8_t *stub_write_rare_part(uint8_t *at, const struct stub_hook *hook);

/* As struct plan_link describes. */
void stub_link(uint8_t *at, const uint8_t *end, uintptr_t target);

/* For a hook that has code of its own. Returns false if that cannot be written to. */
bool stub_set_inline(uint8_t *hook, bool uses_it);

/* Takes back what a hook has done to the stack pointer and return address, this far into it. */
void stub_undo_hook(struct registers *registers, size_t offset);

/* Returns false if the target is out of reach. */
bool stub_encode_jump(uint8_t code[JUMP_BYTES], uintptr_t address, uintptr_t target);

/* Where the instruction at `pc`, which a thread is about to run, leads if it may be a pad's or a relay's
 * jump; or 0. */
uintptr_t stub_jump_target(uintptr_t pc);

/* Plans the loader's function at `r_brk`, which does nothing. Returns false if it is not as expected. */
bool stub_plan_empty_function(const uint8_t *function, uintptr_t image_start, struct plan_point *point);
