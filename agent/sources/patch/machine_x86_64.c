#include "sources/patch/machine.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <string.h>
#include <unistd.h>

#include "sources/patch/code_writer.h"

#define REACH_BYTES (INT32_MAX - MIB)

enum {
    JUMP_OVER = 0x09eb,
    RETURN = 0xc3,
    CALL = 0xe8,
    SHORT_JUMP = 0xeb,
    /* A caller that knows its callee may keep anything in these: the vector registers and their masks. */
    STATE_YMM = 2,
    STATE_MASKS = 5,
    STATE_ZMM = 6,
    STATE_MORE_ZMM = 7,
    XSAVE_HEADER_END = 576,
};

/* The room that xsave needs for those; 0 where there is only fxsave. */
uintptr_t sled_xsave_bytes;

/* A patched sled calls here, and has the function's number 2 bytes after where this returns to. */
/* clang-format off */
__asm__(
    ".pushsection emberline_hooks, \"ax\", @progbits\n"
    ".macro save register\n"
    "    push %\\register; .cfi_adjust_cfa_offset 8\n"
    ".endm\n"
    ".macro restore register\n"
    "    pop %\\register; .cfi_adjust_cfa_offset -8\n"
    ".endm\n"

    ".macro trampoline name, hook\n"
    ".p2align 6; .globl \\name; .hidden \\name; .type \\name, @function\n"
    "\\name: .cfi_startproc\n"
    "    endbr64\n"
    "    .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11; save \\register; .endr\n"
    "    seto %al; lahf; save rax\n"
    "    mov %rsp, %rdi\n"
    "    call \\hook\n"
    "    test %rax, %rax\n"
    "    jnz 2f\n"
    "1:  .cfi_remember_state\n"
    "    restore rax; add $0x7f, %al; sahf\n"
    "    .irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax; restore \\register; .endr\n"
    "    ret\n"
    "2:  .cfi_restore_state\n"
    "    mov %rsp, %rdi\n"
    "    call call_keeping_vectors\n"
    "    jmp 1b\n"
    "    .cfi_endproc; .size \\name, . - \\name\n"
    ".endm\n"

    "trampoline sled_entry_trampoline, sled_enter\n"
    "trampoline sled_exit_trampoline, sled_leave\n"
    "trampoline sled_tail_trampoline, sled_leave_by_jump\n"

    /* Calls rax. Unlike moves, xrstor leaves clean upper halves clean, and so the host's SSE code fast. */
    ".type call_keeping_vectors, @function\n"
    "call_keeping_vectors: .cfi_startproc\n"
    "    save rbp; .cfi_offset %rbp, -16\n"
    "    mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
    "    mov %rax, %r11\n"
    "    mov sled_xsave_bytes(%rip), %rax\n"
    "    test %rax, %rax\n"
    "    jz 2f\n"
    "    sub %rax, %rsp\n"
    "    and $-64, %rsp\n"
    "    xor %edx, %edx\n"
    "    .irp offset, 512, 520, 528, 536, 544, 552, 560, 568; mov %rdx, \\offset(%rsp); .endr\n"
    "    mov $0xe6, %eax\n"
    "    xsave (%rsp)\n"
    "    call *%r11\n"
    "    xor %edx, %edx\n"
    "    mov $0xe6, %eax\n"
    "    xrstor (%rsp)\n"
    "    jmp 3f\n"
    "2:  sub $512, %rsp\n"
    "    and $-16, %rsp\n"
    "    fxsave (%rsp)\n"
    "    call *%r11\n"
    "    fxrstor (%rsp)\n"
    "3:  leave; .cfi_def_cfa %rsp, 8\n"
    "    ret\n"
    "    .cfi_endproc; .size call_keeping_vectors, . - call_keeping_vectors\n"
    ".popsection\n");
/* clang-format on */

static uintptr_t measure_xsave(void)
{
    unsigned size, offset, features, unused, bytes = XSAVE_HEADER_END;
    if (!__get_cpuid(1, &unused, &unused, &features, &unused) || !(features & bit_OSXSAVE))
        return 0;
    const unsigned states[] = {STATE_YMM, STATE_MASKS, STATE_ZMM, STATE_MORE_ZMM};
    for (size_t i = 0; i < ARRAY_LEN(states); i++)
        if (__get_cpuid_count(0xd, states[i], &size, &offset, &unused, &unused))
            bytes = MAX(bytes, offset + size);
    return bytes;
}

static bool is_in_reach(uintptr_t address, uintptr_t code_start, uintptr_t code_end)
{
    return MAX(address, code_end) - MIN(address, code_start) < REACH_BYTES;
}

void sled_trampolines_init(void)
{
    sled_xsave_bytes = measure_xsave();
}

bool sled_find_routes(uintptr_t code_start, uintptr_t code_end, uintptr_t routes[SLED_KINDS])
{
    if (is_in_reach(routes[SLED_ENTRY], code_start, code_end))
        return true;
    struct jump {
        uint8_t code[8];
        uintptr_t target;
    } *jumps = code_map(code_start, code_end - MIN(code_end, REACH_BYTES), code_start + REACH_BYTES,
                        (size_t)getpagesize());
    for (enum sled_kind kind = 0; jumps && kind < SLED_KINDS; kind++) {
        jumps[kind] = (struct jump){{0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc}, routes[kind]}; /* jmp *2(%rip) */
        routes[kind] = (uintptr_t)&jumps[kind];
    }
    code_close();
    return jumps;
}

/* XRay's own runtime puts the number in r10, which some calling conventions keep across a call. */
void sled_encode(uint8_t code[SLED_BYTES], enum sled_kind kind, uintptr_t address, uint32_t function,
                 uintptr_t route)
{
    uint32_t distance = (uint32_t)(route - (address + 5));
    code[0] = CALL;
    memcpy(code + 1, &distance, sizeof distance);
    code[5] = kind == SLED_EXIT ? RETURN : SHORT_JUMP;
    code[6] = sizeof function;
    memcpy(code + 7, &function, sizeof function);
}

bool sled_is_off(enum sled_kind kind, sled_switch value)
{
    return kind == SLED_EXIT ? (uint8_t)value == RETURN : value == JUMP_OVER;
}

sled_switch sled_off(enum sled_kind kind)
{
    return kind == SLED_EXIT ? 0xcc00 | RETURN : JUMP_OVER;
}

#endif
