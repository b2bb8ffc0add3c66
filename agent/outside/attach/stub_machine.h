/* The parts of the stub that depend on the processor. For stub.c alone. */
#pragma once

#include <sys/syscall.h>

#include "outside/attach/stub.h"

#define IN_STUB __attribute__((section("emberline_stub"), used))
#define TEXT_OF(macro) TEXT_OF_TOKEN(macro)
#define TEXT_OF_TOKEN(token) #token
#define STUB_FUNCTION(name, instructions)                                                                    \
    __asm__(".pushsection emberline_stub, \"ax\", %progbits\n.balign 4\n.globl " #name "\n.hidden " #name    \
            "\n" #name ":\n" instructions "\n.popsection")

#pragma GCC visibility push(hidden)
void stub_work(struct stub_block *block);

/* Runs stub_work on another stack. */
void stub_work_on(struct stub_block *block, uintptr_t stack_end);

/* A system call. Its fifth and sixth arguments are those of an anonymous mmap. */
long stub_call(long number, long a, long b, long c, long d);

/* Loads the registers, and goes to the system call instruction that they point to, to call restart_syscall.
 */
_Noreturn void stub_sleep_on(const mcontext_t *registers);

_Noreturn void stub_return(const struct signal_frame *frame);
#pragma GCC visibility pop

/* clang-format off */
#if defined(__x86_64__)

STUB_FUNCTION(stub_work_on,
    "push %rbx; push %rbp; mov %rsp, %rbx; mov %rsi, %rsp; xor %ebp, %ebp\n"
    "call stub_work\n"
    "mov %rbx, %rsp; pop %rbp; pop %rbx; ret");

STUB_FUNCTION(stub_call,
    "mov %edi, %eax; mov %rsi, %rdi; mov %rdx, %rsi; mov %rcx, %rdx; mov %r8, %r10\n"
    "or $-1, %r8; xor %r9d, %r9d; syscall; ret");

/* A system call changes rcx and r11, so those are free. The mask for xrstor is in the vector state. */
_Static_assert(REG_R8 == 0 && REG_RDI == 8 && REG_RSP == 15 && REG_RIP == 16 && REG_EFL == 17 &&
               offsetof(mcontext_t, fpregs) == 184, "as in stub_sleep_on");
STUB_FUNCTION(stub_sleep_on,
    "mov 184(%rdi), %rsi; mov 472(%rsi), %eax; mov 476(%rsi), %edx; xrstor64 (%rsi)\n"
    "mov %rdi, %rsp\n"
    "pop %r8; pop %r9; pop %r10; pop %r11; pop %r12; pop %r13; pop %r14; pop %r15\n"
    "pop %rdi; pop %rsi; pop %rbp; pop %rbx; pop %rdx; pop %rax; pop %rcx\n"
    "pop %r11; pop %rcx; popfq\n"
    "mov %r11, %rsp; mov $" TEXT_OF(SYS_restart_syscall) ", %eax; notrack jmp *%rcx");

STUB_FUNCTION(stub_return, "mov %rdi, %rsp; mov $" TEXT_OF(SYS_rt_sigreturn) ", %eax; syscall");

/* Steps over the system call that the context is about to make. */
static ALWAYS_INLINE void stub_fail_call(ucontext_t *context, int error)
{
    context->uc_mcontext.gregs[REG_RAX] = -error;
    context->uc_mcontext.gregs[REG_RIP] += 2;
}

#elif defined(__aarch64__)

STUB_FUNCTION(stub_work_on,
    "mov x2, sp; mov sp, x1; stp x29, x30, [sp, #-32]!; str x2, [sp, #16]; mov x29, xzr\n"
    "bl stub_work\n"
    "ldp x29, x30, [sp]; ldr x2, [sp, #16]; mov sp, x2; ret");

STUB_FUNCTION(stub_call,
    "mov x8, x0; mov x0, x1; mov x1, x2; mov x2, x3; mov x3, x4; mov x4, #-1; mov x5, xzr; svc #0; ret");

/* restart_syscall takes no arguments, so x0 and x8 are free. A jump by `ret` needs no landing pad. The first
 * record after the registers has the vector state. */
_Static_assert(offsetof(mcontext_t, regs) == 8 && offsetof(mcontext_t, sp) == 256 &&
               offsetof(mcontext_t, __reserved) == 288, "as in stub_sleep_on");
STUB_FUNCTION(stub_sleep_on,
    ".arch_extension fp\n.arch_extension simd\n"
    "ldr w1, [x0, #296]; msr fpsr, x1; ldr w1, [x0, #300]; msr fpcr, x1; add x1, x0, #304\n"
    "ld1 {v0.2d-v3.2d}, [x1], #64; ld1 {v4.2d-v7.2d}, [x1], #64\n"
    "ld1 {v8.2d-v11.2d}, [x1], #64; ld1 {v12.2d-v15.2d}, [x1], #64\n"
    "ld1 {v16.2d-v19.2d}, [x1], #64; ld1 {v20.2d-v23.2d}, [x1], #64\n"
    "ld1 {v24.2d-v27.2d}, [x1], #64; ld1 {v28.2d-v31.2d}, [x1], #64\n"
    "ldr x1, [x0, #272]; and x1, x1, #0xf0000000; msr nzcv, x1\n"
    "ldp x1, x2, [x0, #16]; ldp x3, x4, [x0, #32]; ldp x5, x6, [x0, #48]; ldr x7, [x0, #64]\n"
    "ldp x9, x10, [x0, #80]; ldp x11, x12, [x0, #96]; ldp x13, x14, [x0, #112]; ldp x15, x16, [x0, #128]\n"
    "ldp x17, x18, [x0, #144]; ldp x19, x20, [x0, #160]; ldp x21, x22, [x0, #176]; ldp x23, x24, [x0, #192]\n"
    "ldp x25, x26, [x0, #208]; ldp x27, x28, [x0, #224]; ldp x29, x30, [x0, #240]\n"
    "ldp x8, x0, [x0, #256]; mov sp, x8; mov x8, #" TEXT_OF(SYS_restart_syscall) "; ret x0");

STUB_FUNCTION(stub_return, "mov sp, x0; mov x8, #" TEXT_OF(SYS_rt_sigreturn) "; svc #0");

static ALWAYS_INLINE void stub_fail_call(ucontext_t *context, int error)
{
    context->uc_mcontext.regs[0] = (unsigned long long)-error;
    context->uc_mcontext.pc += 4;
}

#endif
/* clang-format on */
