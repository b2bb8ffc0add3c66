/* The code that a patched site jumps to: see struct plan_point. A stub is never changed or freed, since a
 * thread may be in it for any length of time. Under the registry's lock, but for the last two. */
#pragma once

#include "sources/patch/functions.h"
#include "unwind/machine.h"

/* It comes just before its code, which ends with the rare parts of its hooks. */
struct stub {
    uintptr_t site; /* the instruction that it stands in for */
    /* From the start of the code: where the entry hook ends, where the exit hook starts and ends, and where
     * the rare parts of each start. */
    uint16_t entry_hook_end, exit_hook_start, exit_hook_end, entry_rare_start, exit_rare_start;
    int32_t ending_distance; /* from the site, as in struct plan_point */
    uint8_t copied_bytes, ending_at;
    uint8_t has_entry_hook : 1, has_exit_hook : 1;
    _Alignas(uint32_t) uint8_t code[]; /* as aarch64's instructions must be */
};

/* Returns NULL, and sets errno, if there is no room within reach or the process may not map code. */
struct stub *stubs_build(const struct counted_function *function, uintptr_t image_start,
                         const struct plan_point *point);

/* Whether a function's stubs should have code of their own for the usual call, which takes five times the
 * room.
 */
bool stubs_have_room_to_inline(void);

/* Has a stub use that code, or pass it by. */
MUST_USE bool stubs_use_inline(struct stub *stub, bool uses_it);

/* For the first frame of a sample, whose thread is about to run the instruction at `pc`. If that is a jump on
 * the way to a hook, returns the hook's address. If it is a copy in a stub, returns the original's. */
uintptr_t stubs_follow(uintptr_t pc);

/* If the registers are those of a hook in a stub, makes them those of the function there. */
bool stubs_leave_hook(struct registers *registers);
