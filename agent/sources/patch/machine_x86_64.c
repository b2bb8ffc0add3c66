#include "sources/patch/machine.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    JUMP_OVER = 0x09eb,
    RETURN = 0xc3,
    CALL = 0xe8,
    SHORT_JUMP = 0xeb,
    /* The parts of the state that can hold arguments: xmm0 to 15, and the upper halves of ymm and zmm. */
    STATE_YMM = 2,
    STATE_ZMM = 6,
    XSAVE_HEADER_END = 576,
};

/* The room that xsave needs for those; 0 where there is only fxsave. */
uintptr_t sled_xsave_bytes;

/* A patched sled calls here, and has the function's number 2 bytes after where this returns to. A tail call
 * may be conditional, so its hook is given the flags and the place of the jump. */
/* clang-format off */
__asm__(
    ".pushsection emberline_hooks, \"ax\", @progbits\n"
    ".macro save register\n"
    "    push %\\register; .cfi_adjust_cfa_offset 8\n"
    ".endm\n"
    ".macro restore register\n"
    "    pop %\\register; .cfi_adjust_cfa_offset -8\n"
    ".endm\n"
    ".macro load_arguments flags\n"
    "    mov 72+\\flags(%rsp), %rdx\n"
    "    mov 2(%rdx), %edi\n"
    "    lea 80+\\flags(%rsp), %rsi\n"
    ".if \\flags\n"
    "    add $6, %rdx\n"
    "    mov 72(%rsp), %rcx\n"
    ".else\n"
    "    mov (%rsi), %rdx\n"
    "    mov 8(%rsp), %rcx\n"
    ".endif\n"
    ".endm\n"

    ".macro trampoline name, hook, flags\n"
    ".p2align 6; .globl \\name; .hidden \\name; .type \\name, @function\n"
    "\\name: .cfi_startproc\n"
    "    endbr64\n"
    ".if \\flags\n"
    "    pushfq; .cfi_adjust_cfa_offset 8\n"
    ".endif\n"
    "    .irp register, rax, rcx, rdx, rsi, r8, r9, r11, rdi, r10; save \\register; .endr\n"
    "    load_arguments \\flags\n"
    "    call \\hook\n"
    "    test %rax, %rax\n"
    "    jnz 2f\n"
    "1:  .cfi_remember_state\n"
    "    .irp register, r10, rdi, r11, r9, r8, rsi, rdx, rcx, rax; restore \\register; .endr\n"
    ".if \\flags\n"
    "    popfq; .cfi_adjust_cfa_offset -8\n"
    ".endif\n"
    "    ret\n"
    "2:  .cfi_restore_state\n"
    "    load_arguments \\flags\n"
    "    call call_keeping_vectors\n"
    "    jmp 1b\n"
    "    .cfi_endproc; .size \\name, . - \\name\n"
    ".endm\n"

    "trampoline sled_entry_trampoline, sled_enter, 0\n"
    "trampoline sled_exit_trampoline, sled_leave, 0\n"
    "trampoline sled_tail_trampoline, sled_leave_by_jump, 8\n"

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
    "    mov %rdx, %r10\n"
    "    xor %edx, %edx\n"
    "    .irp offset, 512, 520, 528, 536, 544, 552, 560, 568; mov %rdx, \\offset(%rsp); .endr\n"
    "    mov $0x46, %eax\n"
    "    xsave (%rsp)\n"
    "    mov %r10, %rdx\n"
    "    call *%r11\n"
    "    xor %edx, %edx\n"
    "    mov $0x46, %eax\n"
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
    const unsigned states[] = {STATE_YMM, STATE_ZMM};
    for (size_t i = 0; i < ARRAY_LEN(states); i++)
        if (__get_cpuid_count(0xd, states[i], &size, &offset, &unused, &unused))
            bytes = MAX(bytes, offset + size);
    return bytes;
}

static bool is_in_reach(uintptr_t address, uintptr_t code_start, uintptr_t code_end)
{
    return MAX(address, code_end) - MIN(address, code_start) < INT32_MAX - MIB;
}

/* Below, since a program's heap grows up from its end. */
static void *map_page_below(uintptr_t code_start, uintptr_t code_end, size_t page_bytes)
{
    uintptr_t top = code_start & ~(page_bytes - 1);
    for (uintptr_t distance = 64 * KIB; distance < top; distance += distance / 4 & ~(page_bytes - 1)) {
        if (!is_in_reach(top - distance, code_start, code_end))
            break;
        void *page = mmap((void *)(top - distance), page_bytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page == MAP_FAILED || is_in_reach((uintptr_t)page, code_start, code_end))
            return page;
        munmap(page, page_bytes);
    }
    return MAP_FAILED;
}

bool sled_find_routes(uintptr_t code_start, uintptr_t code_end, uintptr_t routes[SLED_KINDS])
{
    sled_xsave_bytes = measure_xsave();
    if (is_in_reach(routes[SLED_ENTRY], code_start, code_end))
        return true;

    struct jump {
        uint8_t code[8];
        uintptr_t target;
    } *jumps = map_page_below(code_start, code_end, (size_t)getpagesize());
    if (jumps == MAP_FAILED)
        return false;
    for (enum sled_kind kind = 0; kind < SLED_KINDS; kind++) {
        jumps[kind] = (struct jump){{0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc}, routes[kind]}; /* jmp *2(%rip) */
        routes[kind] = (uintptr_t)&jumps[kind];
    }
    if (mprotect(jumps, (size_t)getpagesize(), PROT_READ | PROT_EXEC) == 0)
        return true;
    munmap(jumps, (size_t)getpagesize());
    return false;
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
