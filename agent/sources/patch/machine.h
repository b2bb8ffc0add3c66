/* What a sled is on each processor, and the trampolines that a patched one leads to.
 *
 * clang's -fxray-instrument leaves a sled at each function's entry, returns and tail calls. Its first
 * instruction, the switch, skips the rest. So the rest can be written at leisure, and the switch then thrown
 * with one store while threads run. A trampoline keeps every register and the flags. Stubs call them too. */
#pragma once

#include "unwind/machine.h"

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

/* Added to the function's number at an exit that is a tail call. */
#define SLED_IS_TAIL_CALL (1U << 31)

/* What a trampoline has saved, on the stack. The rest of this is how to read it. */
#ifdef __x86_64__
struct sled_registers {
    uintptr_t flags; /* as lahf and seto leave them */
    uintptr_t r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax;
    const uint8_t *return_address;
};

#define SLED_FIRST_ARGUMENT 5

static ALWAYS_INLINE uint32_t sled_number(const struct sled_registers *saved)
{
    uint32_t number;
    __builtin_memcpy(&number, saved->return_address + 2, sizeof number);
    return number;
}

static ALWAYS_INLINE uintptr_t sled_call_site(const struct sled_registers *saved, size_t pushed_bytes)
{
    return *(const uintptr_t *)((uintptr_t)(saved + 1) + pushed_bytes);
}

/* By their DWARF numbers. */
static ALWAYS_INLINE void sled_load_registers(const struct sled_registers *saved, uintptr_t registers[32])
{
    registers[0] = saved->rax, registers[1] = saved->rdx, registers[2] = saved->rcx;
    registers[4] = saved->rsi, registers[5] = saved->rdi, registers[8] = saved->r8, registers[9] = saved->r9;
}

/* A tail call's jump follows its sled, and may be conditional. */
static ALWAYS_INLINE bool sled_jump_is_taken(const struct sled_registers *saved)
{
    const uint8_t *jump = saved->return_address + 6;
    bool is_long = jump[0] == 0x0f;
    if (jump[is_long] >> 4 != (is_long ? 8 : 7))
        return true;
    uintptr_t flags = saved->flags >> 8;
    bool carry = flags & 0x1, parity = flags & 0x4, zero = flags & 0x40, sign = flags & 0x80,
         overflow = saved->flags & 1, less = sign != overflow;
    const bool tests[] = {overflow, carry, zero, carry || zero, sign, parity, less, less || zero};
    unsigned condition = jump[is_long] & 15;
    return tests[condition / 2] != condition % 2;
}
#else
struct sled_registers {
    uintptr_t frame_pointer;
    const uint32_t *return_address;
    uintptr_t x[16], x17, x18, flags, unused;
};

#define SLED_FIRST_ARGUMENT 0

static ALWAYS_INLINE uint32_t sled_number(const struct sled_registers *saved)
{
    return saved->return_address[4];
}

/* The sled has pushed it. It may be signed. */
static ALWAYS_INLINE uintptr_t sled_call_site(const struct sled_registers *saved, size_t pushed_bytes)
{
    (void)pushed_bytes;
    return machine_plain_address(((const uintptr_t *)(saved + 1))[1]);
}

static ALWAYS_INLINE void sled_load_registers(const struct sled_registers *saved, uintptr_t registers[32])
{
    for (unsigned i = 0; i <= 8; i++)
        registers[i] = ((const volatile uintptr_t *)saved->x)[i];
}
#endif

static ALWAYS_INLINE uintptr_t sled_sp(const struct sled_registers *saved)
{
    return (uintptr_t)(saved + 1);
}

/* Any address in a function, past its start, does for the place of its hook. */
static ALWAYS_INLINE uintptr_t sled_pc_of(uintptr_t function)
{
    return function + sizeof(sled_switch);
}

/* What a trampoline calls. The first step must leave the vector registers alone. If it returns a second, that
 * is called with them saved, and its own result is not looked at. */
typedef struct sled_step sled_hook(const struct sled_registers *saved);
struct sled_step {
    sled_hook *next;
};

sled_hook sled_enter, sled_leave, sled_leave_by_jump;

/* Once, before any trampoline runs. */
void sled_trampolines_init(void);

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
