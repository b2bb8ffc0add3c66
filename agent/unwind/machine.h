/* What the walker must know of the processor, and of how glibc and the kernel use it. */
#pragma once

#include <ucontext.h>

#include "base/memory_reader.h"

/* Registers by their DWARF numbers. REGISTER_RETURN is the column that holds the return address. */
#if defined(__x86_64__)
enum {
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_RETURN = 16,
    REGISTERS,
    /* A frame record, the caller's frame pointer and the return address, always tops its frame. */
    MACHINE_RECORD_TOPS_FRAME = true,
    MACHINE_CONTEXT_BYTES = offsetof(ucontext_t, uc_mcontext.fpregs),
};
#elif defined(__aarch64__)
enum {
    REGISTER_FP = 29,
    REGISTER_RETURN = 30,
    REGISTER_SP = 31,
    REGISTERS,
    MACHINE_RECORD_TOPS_FRAME = false,
    MACHINE_CONTEXT_BYTES = offsetof(ucontext_t, uc_mcontext.pstate),
};
#else
#error "Emberline's agent runs on x86-64 and aarch64"
#endif

struct registers {
    uintptr_t pc;
    bool pc_is_exact; /* it is where the thread was stopped, not where a call will return to */
    uint32_t known;   /* a mask of `values` */
    uintptr_t values[REGISTERS];
};

static inline bool registers_has(const struct registers *registers, uint64_t number)
{
    return number < REGISTERS && registers->known >> number & 1;
}

static inline void registers_set(struct registers *registers, unsigned number, uintptr_t value)
{
    registers->values[number] = value;
    registers->known |= 1U << number;
}

/* Takes the signature off a return address. */
static inline uintptr_t machine_plain_address(uintptr_t address)
{
#ifdef __aarch64__
    register uintptr_t link __asm__("x30") = address;
    __asm__("hint 7" : "+r"(link)); /* xpaclri, where there is one */
    return link;
#else
    return address;
#endif
}

/* Of the function that this is in, which must still be running when they are used. */
static ALWAYS_INLINE void machine_load_here(struct registers *registers)
{
    uintptr_t pc, sp, fp;
#ifdef __aarch64__
    __asm__ volatile("adr %0, .; mov %1, sp; mov %2, x29" : "=&r"(pc), "=&r"(sp), "=&r"(fp));
#else
    __asm__ volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0" : "=a"(pc), "=c"(sp), "=d"(fp));
#endif
    registers->known = 0;
    registers_set(registers, REGISTER_SP, sp);
    registers_set(registers, REGISTER_FP, fp);
    registers->pc = pc;
    registers->pc_is_exact = true;
}

/* Of the code that a signal interrupted. It reads the first MACHINE_CONTEXT_BYTES. */
void machine_load_context(struct registers *registers, const ucontext_t *context);

/* If these are the registers with which the kernel starts a signal handler, where it has saved those of the
 * code that it interrupted, as a ucontext_t; or else 0. */
uintptr_t machine_context_of_new_handler(const struct registers *registers);

/* Adds those that hold a system call's arguments. */
void machine_load_arguments(struct registers *registers, const uintptr_t arguments[6]);

/* The return address that makecontext has put under the first frame of its stack. */
uintptr_t machine_first_return_address(const ucontext_t *context);

/* If the frame is a return from a signal handler that has no unwind rules, steps over it. */
bool machine_leave_signal(struct registers *registers, struct memory_reader *code,
                          struct memory_reader *stack);

/* Whether a call instruction ends at `address`. `*target` is where it leads, through any linker's
 * stub, or 0 if that cannot be told. */
bool machine_follows_call(struct memory_reader *code, uintptr_t address, uintptr_t *target);

/* Whether this is the kind of return address that a fiber's first function is given: it follows a jump, as in
 * Boost.Context, or is a trap after a call. */
bool machine_ends_fiber(struct memory_reader *code, uintptr_t address);

/* Where the call that ends at `address` leads, even through the global offset table, or 0. */
uintptr_t machine_callee(struct memory_reader *code, uintptr_t address);

/* Where a call or a long jump would lead, if what ends at `address` is one that names its target; or 0. */
uintptr_t machine_branch_target(struct memory_reader *code, uintptr_t address);

/* Whether the call that ends at `address`, in loaded code, went through a pointer to reach `callee`. */
bool machine_calls_indirectly(uintptr_t address, uintptr_t callee);

/* What the prologue at `function` takes for locals below its frame record and saved registers, as far as a
 * simple scan can tell, or 0. `pc` is past the prologue. */
size_t machine_locals_bytes(struct memory_reader *code, uintptr_t function, uintptr_t pc);
