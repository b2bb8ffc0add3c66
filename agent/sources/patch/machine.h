/* What a sled is on each processor, and the trampolines that a patched one leads to.
 *
 * clang's -fxray-instrument leaves a sled at each function's entry, returns and tail calls. Its first
 * instruction, the switch, skips the rest. So the rest can be written at leisure, and the switch then thrown
 * with one store while threads run. A trampoline keeps every register. */
#pragma once

#include "base/base.h"

/* As clang numbers them. */
enum sled_kind {
    SLED_ENTRY,
    SLED_EXIT,
    SLED_TAIL_CALL,
    SLED_ENTRY_WITH_ARGUMENT,
    SLED_KINDS,
};

#ifdef __x86_64__
typedef uint16_t sled_switch;
enum {
    SLED_BYTES = 11,
};
#else
typedef uint32_t sled_switch;
enum {
    SLED_BYTES = 32,
};
#endif

/* What a trampoline calls. `function` is a number in sleds.functions, and `argument` the first register for
 * one. The first step must leave the vector registers alone. If it returns a second, that is called with
 * them saved, and its own result is not looked at. */
typedef struct sled_step sled_hook(uint32_t function, uintptr_t sp, uintptr_t call_site, uintptr_t argument);
struct sled_step {
    sled_hook *next;
};

sled_hook sled_enter, sled_leave;

#ifdef __x86_64__
/* Is given the address of a tail call's jump, and the flags, in place of the last two. */
sled_hook sled_leave_by_jump;

static ALWAYS_INLINE bool sled_jump_is_taken(const uint8_t *jump, uintptr_t flags)
{
    bool is_long = jump[0] == 0x0f;
    if (jump[is_long] >> 4 != (is_long ? 8 : 7))
        return true;
    bool carry = flags & 0x1, parity = flags & 0x4, zero = flags & 0x40, sign = flags & 0x80,
         overflow = flags & 0x800, less = sign != overflow;
    const bool tests[] = {overflow, carry, zero, carry || zero, sign, parity, less, less || zero};
    unsigned condition = jump[is_long] & 15;
    return tests[condition / 2] != condition % 2;
}
#endif

extern const char sled_entry_trampoline[] __attribute__((visibility("hidden")));
extern const char sled_exit_trampoline[] __attribute__((visibility("hidden")));
extern const char sled_tail_trampoline[] __attribute__((visibility("hidden")));

static inline uintptr_t sled_trampoline(enum sled_kind kind)
{
    return (uintptr_t)(kind == SLED_EXIT        ? sled_exit_trampoline
                       : kind == SLED_TAIL_CALL ? sled_tail_trampoline
                                                : sled_entry_trampoline);
}

/* `routes` starts as the trampolines, by kind. If those are out of reach of some code, this maps jumps to
 * them nearby, and routes through those. Returns false, and sets errno, if it cannot. */
bool sled_find_routes(uintptr_t code_start, uintptr_t code_end, uintptr_t routes[SLED_KINDS]);

/* A patched sled, switch and all. */
void sled_encode(uint8_t code[SLED_BYTES], enum sled_kind kind, uintptr_t address, uint32_t function,
                 uintptr_t route);

/* Whether a switch is as the compiler left it, and what to write to put it back. */
bool sled_is_off(enum sled_kind kind, sled_switch value);
sled_switch sled_off(enum sled_kind kind);
