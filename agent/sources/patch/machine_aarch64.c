#include "sources/patch/machine.h"

#ifdef __aarch64__

#include <string.h>
#include <sys/auxv.h>

#define JUMP_OVER 0x14000008

/* Writing a vector register clears the rest of the scalable one that it is part of. */
bool sled_has_sve;

/* A patched sled has pushed x16 and the function's return address, and has the function's number 16 bytes
 * after where this returns to. To an unwinder, the function's caller seems to have called this. */
/* clang-format off */
__asm__(
    ".pushsection emberline_hooks, \"ax\", @progbits\n"
    ".arch_extension sve\n"
    ".macro pairs move\n"
    "    \\move x0, x1, [sp, #16]; \\move x2, x3, [sp, #32]; \\move x4, x5, [sp, #48]\n"
    "    \\move x6, x7, [sp, #64]; \\move x8, x9, [sp, #80]; \\move x10, x11, [sp, #96]\n"
    "    \\move x12, x13, [sp, #112]; \\move x14, x15, [sp, #128]; \\move x17, x18, [sp, #144]\n"
    ".endm\n"

    ".macro trampoline name, hook\n"
    ".p2align 4; .globl \\name; .hidden \\name; .type \\name, @function\n"
    "\\name: .cfi_startproc; .cfi_def_cfa_offset 16; .cfi_offset 30, -8\n"
    "    hint 34\n" /* bti c */
    "    stp x29, x30, [sp, #-176]!; .cfi_def_cfa_offset 192; .cfi_offset 29, -192\n"
    "    pairs stp\n"
    "    mrs x0, nzcv; str x0, [sp, #160]\n"
    "    mov x0, sp\n"
    "    bl \\hook\n"
    "    cbz x0, 1f\n"
    "    mov x16, x0\n"
    "    mov x0, sp\n"
    "    bl call_keeping_vectors\n"
    "1:  ldr x0, [sp, #160]; msr nzcv, x0\n"
    "    pairs ldp\n"
    "    ldp x29, x30, [sp], #176; .cfi_def_cfa_offset 16; .cfi_restore 29\n"
    "    ret\n"
    "    .cfi_endproc; .size \\name, . - \\name\n"
    ".endm\n"

    "trampoline sled_entry_trampoline, sled_enter\n"
    "trampoline sled_exit_trampoline, sled_leave\n"
    ".globl sled_tail_trampoline; .hidden sled_tail_trampoline; sled_tail_trampoline = sled_exit_trampoline\n"

    ".macro vectors move\n"
    "    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, "
    "24, 25, 26, 27, 28, 29, 30, 31\n"
    "    \\move q\\n, [sp, #16 * \\n]\n"
    "    .endr\n"
    ".endm\n"
    ".macro scalables move\n"
    "    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, "
    "24, 25, 26, 27, 28, 29, 30, 31\n"
    "    \\move z\\n, [sp, #2 + \\n, mul vl]\n"
    "    .endr\n"
    "    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
    "    \\move p\\n, [sp, #\\n, mul vl]\n"
    "    .endr\n"
    ".endm\n"

    /* Calls x16. */
    ".type call_keeping_vectors, @function\n"
    "call_keeping_vectors: .cfi_startproc\n"
    "    stp x29, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset 29, -16; .cfi_offset 30, -8\n"
    "    mov x29, sp; .cfi_def_cfa_register 29\n"
    "    adrp x9, sled_has_sve\n"
    "    ldrb w9, [x9, :lo12:sled_has_sve]\n"
    "    cbnz w9, 2f\n"
    "    sub sp, sp, #16 * 32\n"
    "    vectors str\n"
    "    blr x16\n"
    "    vectors ldr\n"
    "    b 3f\n"
    "2:  addvl sp, sp, #-17; addvl sp, sp, #-17\n"
    "    scalables str\n"
    "    blr x16\n"
    "    scalables ldr\n"
    "3:  mov sp, x29; .cfi_def_cfa_register 31\n"
    "    ldp x29, x30, [sp], #16; .cfi_def_cfa_offset 0; .cfi_restore 29; .cfi_restore 30\n"
    "    ret\n"
    "    .cfi_endproc; .size call_keeping_vectors, . - call_keeping_vectors\n"
    ".popsection\n");
/* clang-format on */

void sled_trampolines_init(void)
{
    sled_has_sve = getauxval(AT_HWCAP) & HWCAP_SVE;
}

/* A sled has room for a whole address. */
bool sled_find_routes(uintptr_t code_start, uintptr_t code_end, uintptr_t routes[SLED_KINDS])
{
    (void)code_start, (void)code_end, (void)routes;
    return true;
}

void sled_encode(uint8_t code[SLED_BYTES], enum sled_kind kind, uintptr_t address, uint32_t function,
                 uintptr_t route)
{
    (void)kind, (void)address;
    const uint32_t words[] = {
        0xa9bf7bf0, /* stp x16, x30, [sp, #-16]! */
        0x58000090, /* ldr x16, route */
        0xd63f0200, /* blr x16 */
        0xa8c17bf0, /* ldp x16, x30, [sp], #16 */
        0x14000004, /* b past the sled */
        (uint32_t)route, (uint32_t)(route >> 32), function,
    };
    memcpy(code, words, sizeof words);
}

bool sled_is_off(enum sled_kind kind, sled_switch value)
{
    return value == sled_off(kind);
}

sled_switch sled_off(enum sled_kind kind)
{
    (void)kind;
    return JUMP_OVER;
}

#endif
