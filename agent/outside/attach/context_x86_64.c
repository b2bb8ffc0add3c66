#include "outside/attach/context.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <elf.h>
#include <string.h>

#define NT_SHADOW_STACK 0x204
#define CALL_BYTES 2
#define CODE_SEGMENT_64 0x33
#define FLAGS_NOT_FOR_C (0x100 | 0x400 | 0x40000) /* single steps, direction and alignment checks */
#define FRAME_HAS_XSTATE_AND_SS 7

/* The kernel's own results for a call that a stop has ended. */
enum {
    ERESTARTSYS = 512,
    ERESTARTNOINTR = 513,
    ERESTARTNOHAND = 514,
    ERESTART_RESTARTBLOCK = 516,
};

/* The layout of XSAVE's area. ptrace has the enabled features where a signal frame has its description. */
enum {
    XSAVE_DESCRIPTION = 464,
    XSAVE_IN_USE = 512,
    XSAVE_SMALLEST_BYTES = 576,
    FEATURE_TILES = 1 << 18,
};

static void take_call(struct context *context)
{
    const struct user_regs_struct *saved = &context->saved;
    long result = (long)saved->rax;
    context->call = (struct call){(long)saved->orig_rax < 0 ? CALL_NONE : (long)saved->orig_rax,
                                  {saved->rdi, saved->rsi, saved->rdx, saved->r10, saved->r8, saved->r9}};
    context->restart = context->call.number == CALL_NONE  ? RESTART_NONE
                       : result == -ERESTARTSYS           ? RESTART_IF_ASKED
                       : result == -ERESTARTNOHAND        ? RESTART_UNLESS_HANDLED
                       : result == -ERESTART_RESTARTBLOCK ? RESTART_FROM_BLOCK
                                                          : RESTART_NONE;
    context->has_returned =
        context->call.number == CALL_NONE || (context->restart == RESTART_NONE && result != -ERESTARTNOINTR);
}

bool context_read(const struct target *target, const struct tracee *tracee, const struct sleep *seen,
                  struct context *out)
{
    (void)target, (void)seen;
    struct user_regs_struct *saved = &out->saved;
    if (tracee_get(tracee, NT_PRSTATUS, saved, sizeof *saved) != sizeof *saved ||
        saved->cs != CODE_SEGMENT_64)
        return false;
    take_call(out);
    if ((long)saved->rax == -EINTR && wait_can_be_repeated(&out->call)) {
        saved->rax = (unsigned long long)-ERESTARTNOHAND;
        if (!tracee_set(tracee, NT_PRSTATUS, saved, sizeof *saved))
            return false;
        take_call(out);
    }
    out->thread_pointer = saved->fs_base;
    out->registers = (struct registers){
        .pc = saved->rip,
        .pc_is_exact = true,
        .known = (1U << REGISTER_RETURN) - 1,
        .values = {saved->rax, saved->rdx, saved->rcx, saved->rbx, saved->rsi, saved->rdi, saved->rbp,
                   saved->rsp, saved->r8, saved->r9, saved->r10, saved->r11, saved->r12, saved->r13,
                   saved->r14, saved->r15},
    };
    return true;
}

bool context_has_shadow_stack(const struct tracee *tracee)
{
    uint64_t pointer;
    return tracee_get(tracee, NT_SHADOW_STACK, &pointer, sizeof pointer) != 0;
}

/* Asking the processor is slow in a virtual machine, so the answer is kept. */
static uint32_t bytes_without_tiles(uint64_t features)
{
    static uint32_t bytes;
    if (bytes)
        return bytes;
    uint32_t end = XSAVE_SMALLEST_BYTES;
    for (unsigned feature = 2, size, offset, unused; feature < 63; feature++)
        if ((features & ~(uint64_t)FEATURE_TILES) >> feature & 1) {
            __cpuid_count(0xd, feature, size, offset, unused, unused);
            end = MAX(end, offset + size);
        }
    return bytes = end;
}

/* The kernel takes no more than the thread has room for, and a thread has room for AMX's tiles only once it
 * has used them. Some kernels look for the closing mark at the end of that room, whatever the description
 * says. So the mark goes in both places. */
static size_t save_vector_state(const struct tracee *tracee, uint8_t *area)
{
    const uint32_t mark = FP_XSTATE_MAGIC2;
    size_t all_bytes = tracee_get(tracee, NT_X86_XSTATE, area, CONTEXT_MOST_VECTOR_BYTES);
    if (all_bytes < XSAVE_SMALLEST_BYTES || all_bytes + sizeof mark > CONTEXT_MOST_VECTOR_BYTES)
        return 0;
    uint64_t features, in_use;
    memcpy(&features, area + XSAVE_DESCRIPTION, sizeof features);
    memcpy(&in_use, area + XSAVE_IN_USE, sizeof in_use);
    bool has_tiles = in_use & FEATURE_TILES;
    uint32_t bytes =
        features & FEATURE_TILES && !has_tiles ? bytes_without_tiles(features) : (uint32_t)all_bytes;

    struct _fpx_sw_bytes description = {
        .magic1 = FP_XSTATE_MAGIC1,
        .extended_size = bytes + sizeof mark,
        .xstate_bv = has_tiles ? features : features & ~(uint64_t)FEATURE_TILES,
        .xstate_size = bytes,
    };
    memcpy(area + XSAVE_DESCRIPTION, &description, sizeof description);
    memcpy(area + bytes, &mark, sizeof mark);
    memcpy(area + all_bytes, &mark, sizeof mark);
    return all_bytes + sizeof mark;
}

size_t context_save(const struct tracee *tracee, const struct context *context, struct parcel *parcel)
{
    struct user_regs_struct saved = context->saved;
    if (!context->has_returned) {
        saved.rax = saved.orig_rax;
        saved.rip -= CALL_BYTES;
    }
    const unsigned long long registers[NGREG] = {
        [REG_R8] = saved.r8,
        [REG_R9] = saved.r9,
        [REG_R10] = saved.r10,
        [REG_R11] = saved.r11,
        [REG_R12] = saved.r12,
        [REG_R13] = saved.r13,
        [REG_R14] = saved.r14,
        [REG_R15] = saved.r15,
        [REG_RDI] = saved.rdi,
        [REG_RSI] = saved.rsi,
        [REG_RBP] = saved.rbp,
        [REG_RBX] = saved.rbx,
        [REG_RDX] = saved.rdx,
        [REG_RAX] = saved.rax,
        [REG_RCX] = saved.rcx,
        [REG_RSP] = saved.rsp,
        [REG_RIP] = saved.rip,
        [REG_EFL] = saved.eflags,
        [REG_CSGSFS] = saved.cs | saved.ss << 48,
    };
    ucontext_t *frame = &parcel->block.frame.context;
    frame->uc_flags = FRAME_HAS_XSTATE_AND_SS;
    memcpy(frame->uc_mcontext.gregs, registers, sizeof registers);
    size_t vector_bytes = save_vector_state(tracee, parcel->vector_state);
    return vector_bytes ? offsetof(struct parcel, vector_state) + vector_bytes : 0;
}

void context_place(struct parcel *parcel, uintptr_t address)
{
    parcel->block.frame.context.uc_mcontext.fpregs =
        (fpregset_t)(address + offsetof(struct parcel, vector_state));
}

bool context_divert(const struct tracee *tracee, const struct context *context, uintptr_t function,
                    uintptr_t address)
{
    struct user_regs_struct registers = context->saved;
    registers.rip = function;
    registers.rdi = address;
    registers.rsp = address - sizeof(uintptr_t); /* as after a call */
    registers.orig_rax = (unsigned long long)CALL_NONE;
    registers.eflags &= ~(unsigned long long)FLAGS_NOT_FOR_C;
    return tracee_set(tracee, NT_PRSTATUS, &registers, sizeof registers);
}

/* glibc's openat for the loader keeps nothing in the registers of its arguments. */
bool context_replace_call(const struct tracee *tracee, long number, uint64_t first, uint64_t second)
{
    struct user_regs_struct registers;
    if (!tracee_get(tracee, NT_PRSTATUS, &registers, sizeof registers))
        return false;
    registers.orig_rax = (unsigned long long)number;
    registers.rdi = first;
    registers.rsi = second;
    return tracee_set(tracee, NT_PRSTATUS, &registers, sizeof registers);
}

bool context_is_signal_return(const struct target *target, uintptr_t address)
{
    static const uint8_t sigreturn[] = {0x48, 0xc7, 0xc0, 0x0f, 0,
                                        0,    0,    0x0f, 0x05}; /* mov $15, %rax; syscall */
    uint8_t code[sizeof sigreturn];
    return target_read(target, address, code, sizeof code) && memcmp(code, sigreturn, sizeof code) == 0;
}

#endif
