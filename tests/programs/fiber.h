/* Fibers for the test programs, switched by swapcontext or by hand. None of this is counted. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#include "program.h"

#ifdef __clang__
#define HIDDEN static __attribute__((noinline, unused, no_instrument_function, xray_never_instrument))
#else
#define HIDDEN static __attribute__((noinline, unused, no_instrument_function))
#endif

struct context {
    ucontext_t by_libc;
    void *sp; /* by hand */
};

struct fiber {
    struct context context, resumer;
    void (*run)(struct fiber *self);
    bool has_ended;
    int number;
};

static bool switches_by_hand;

/* Saves the registers that a call keeps, and goes on from where another call saved them. */
void switch_by_hand(void **from, void *to, struct fiber *argument) __asm__("switch_by_hand");

/* clang-format off */
#ifdef __x86_64__
enum { SAVED_WORDS = 8, START_WORD = 6 }; /* The last is the first function's return address, which is 0. */
__asm__(".pushsection .text; switch_by_hand:\n"
        ".irp register, rbp, rbx, r12, r13, r14, r15; push %\\register; .endr\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp; mov %rdx, %rdi\n"
        ".irp register, r15, r14, r13, r12, rbx, rbp; pop %\\register; .endr\n"
        "ret; .popsection");
#else
enum { SAVED_WORDS = 14, START_WORD = 12 };
__asm__(".pushsection .text; .p2align 2; switch_by_hand:\n"
        "sub sp, sp, 112; stp x19, x20, [sp]; stp x21, x22, [sp, 16]; stp x23, x24, [sp, 32]\n"
        "stp x25, x26, [sp, 48]; stp x27, x28, [sp, 64]; stp x29, x30, [sp, 80]; str x30, [sp, 96]\n"
        "mov x9, sp; str x9, [x0]; mov sp, x1; mov x0, x2\n"
        "ldp x19, x20, [sp]; ldp x21, x22, [sp, 16]; ldp x23, x24, [sp, 32]; ldp x25, x26, [sp, 48]\n"
        "ldp x27, x28, [sp, 64]; ldp x29, x30, [sp, 80]; ldr x9, [sp, 96]; add sp, sp, 112\n"
        "ret x9; .popsection");
#endif
/* clang-format on */

HIDDEN void fiber_switch(struct context *from, struct context *to, struct fiber *fiber)
{
    if (switches_by_hand)
        switch_by_hand(&from->sp, to->sp, fiber);
    else
        CHECK(swapcontext(&from->by_libc, &to->by_libc) == 0);
}

HIDDEN void fiber_resume(struct fiber *fiber)
{
    fiber_switch(&fiber->resumer, &fiber->context, fiber);
}

HIDDEN void fiber_yield(struct fiber *self)
{
    fiber_switch(&self->context, &self->resumer, self);
}

HIDDEN void fiber_main(struct fiber *self)
{
    self->run(self);
    self->has_ended = true;
    fiber_yield(self);
    WORK();
}

HIDDEN void fiber_init(struct fiber *fiber, void (*run)(struct fiber *self), char *stack, size_t bytes)
{
    fiber->run = run;
    fiber->has_ended = false;
    if (switches_by_hand) {
        uintptr_t *saved = (uintptr_t *)((uintptr_t)(stack + bytes) & ~(uintptr_t)15) - SAVED_WORDS;
        memset(saved, 0, SAVED_WORDS * sizeof *saved);
        saved[START_WORD] = (uintptr_t)fiber_main;
        fiber->context.sp = saved;
        return;
    }
    ucontext_t *context = &fiber->context.by_libc;
    CHECK(getcontext(context) == 0);
    context->uc_stack.ss_sp = stack;
    context->uc_stack.ss_size = bytes;
    makecontext(context, (void (*)(void))fiber_main, 1, fiber);
}

/* Resumes each in turn until all have ended. */
HIDDEN void fibers_finish(struct fiber *fibers, int count)
{
    for (int running = count; running;) {
        running = 0;
        for (struct fiber *fiber = fibers; fiber < fibers + count; fiber++)
            if (!fiber->has_ended) {
                fiber_resume(fiber);
                running++;
            }
    }
}
