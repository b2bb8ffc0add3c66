#include "outside/attach/context.h"

#ifdef __aarch64__

#include <elf.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>

#define NT_MATRIX_STATE 0x40c
#define NT_STREAMING_STATE 0x40b
#define NT_GUARDED_STACK 0x410
#define CALL_BYTES 4
#define CALL_INSTRUCTION 0xd4000001
#define STATE_BRANCH_TYPE (3UL << 10)

/* How the register sets for SVE and SME start. */
struct scalable_header {
    uint32_t bytes, most_bytes;
    uint16_t vector_bytes, most_vector_bytes, flags, reserved;
};
#define SCALABLE_IS_LIVE 1

static bool is_call_at(const struct target *target, uintptr_t address)
{
    uint32_t instruction;
    return target_read(target, address, &instruction, sizeof instruction) && instruction == CALL_INSTRUCTION;
}

/* The kernel does not show a tracer why a call has ended, so its rules are repeated here. */
static enum restart restart_of(const struct call *call)
{
    switch (call->number) {
    case SYS_nanosleep:
    case SYS_restart_syscall:
        return RESTART_FROM_BLOCK;
    case SYS_clock_nanosleep:
        return call->arguments[1] & TIMER_ABSTIME ? RESTART_UNLESS_HANDLED : RESTART_FROM_BLOCK;
    case SYS_futex:
        return call->arguments[3] ? RESTART_FROM_BLOCK : RESTART_IF_ASKED;
    case SYS_msgrcv:
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_rt_sigsuspend:
        return RESTART_UNLESS_HANDLED;
    default:
        return RESTART_IF_ASKED;
    }
}

static bool is_as_seen(const struct user_regs_struct *saved, uintptr_t after_call, const struct sleep *seen)
{
    return seen && seen->pc == after_call && seen->sp == saved->sp &&
           seen->call.number == (long)saved->regs[8] && seen->call.arguments[1] == saved->regs[1];
}

/* Then the call was going to fail anyway, and the host may be relying on that. */
static bool is_about_to_run_handler(const struct target *target, const struct tracee *tracee)
{
    struct status status;
    if (!target_status(target, tracee->tid, &status))
        return false;
    uint64_t pending = status_number(&status, "SigPnd", 16) | status_number(&status, "ShdPnd", 16);
    uint64_t due =
        (pending & ~status_number(&status, "SigBlk", 16)) | (tracee->signal ? SIGNAL_BIT(tracee->signal) : 0);
    return due & status_number(&status, "SigCgt", 16) & ~SIGNAL_BIT(SIGNAL_FOR_SETUID);
}

/* By the time of a stop, the kernel has moved the thread back to a call that it will restart. A call that has
 * failed has lost its first argument to the result, and only `seen` has it. */
static bool take_call(const struct target *target, const struct tracee *tracee, const struct sleep *seen,
                      struct context *context)
{
    struct user_regs_struct *saved = &context->saved;
    bool has_failed = (long)saved->regs[0] == -EINTR && is_as_seen(saved, saved->pc, seen) &&
                      !is_about_to_run_handler(target, tracee);
    if (has_failed) {
        saved->regs[0] = seen->call.arguments[0];
        saved->pc -= CALL_BYTES;
        if (!tracee_set(tracee, NT_PRSTATUS, saved, sizeof *saved))
            return false;
    }
    context->call.number = (long)saved->regs[8];
    memcpy(context->call.arguments, saved->regs, sizeof context->call.arguments);
    context->has_returned = !is_call_at(target, saved->pc);
    context->restart = has_failed              ? RESTART_UNLESS_HANDLED
                       : context->has_returned ? RESTART_NONE
                                               : restart_of(&context->call);
    if (context->has_returned && !is_call_at(target, saved->pc - CALL_BYTES))
        context->call.number = CALL_NONE;
    /* Otherwise it cannot be told whether the call has started. */
    return context->has_returned || is_as_seen(saved, saved->pc + CALL_BYTES, seen);
}

bool context_read(const struct target *target, const struct tracee *tracee, const struct sleep *seen,
                  struct context *out)
{
    struct user_regs_struct *saved = &out->saved;
    if (tracee_get(tracee, NT_PRSTATUS, saved, sizeof *saved) != sizeof *saved ||
        !take_call(target, tracee, seen, out))
        return false;
    out->registers = (struct registers){.pc = saved->pc, .pc_is_exact = true, .known = UINT32_MAX};
    memcpy(out->registers.values, saved->regs, sizeof saved->regs);
    out->registers.values[REGISTER_SP] = saved->sp;
    return tracee_get(tracee, NT_ARM_TLS, &out->thread_pointer, sizeof out->thread_pointer) != 0;
}

bool context_has_shadow_stack(const struct tracee *tracee)
{
    uint64_t enabled = 0;
    return tracee_get(tracee, NT_GUARDED_STACK, &enabled, sizeof enabled) && enabled & 1;
}

static bool uses_matrix_unit(const struct tracee *tracee)
{
    struct scalable_header header;
    return (tracee_get(tracee, NT_MATRIX_STATE, &header, sizeof header) && header.bytes > sizeof header) ||
           (tracee_get(tracee, NT_STREAMING_STATE, &header, sizeof header) &&
            header.flags & SCALABLE_IS_LIVE);
}

/* ptrace and a signal frame lay the registers out alike, after headers of one size. */
static bool save_scalable_state(const struct tracee *tracee, uint8_t *record, size_t room_bytes)
{
    struct scalable_header header;
    if (!tracee_get(tracee, NT_ARM_SVE, &header, sizeof header) || !(header.flags & SCALABLE_IS_LIVE))
        return true;
    size_t bytes = roundup(SVE_SIG_CONTEXT_SIZE((size_t)header.vector_bytes / 16), 16);
    if (bytes + sizeof(struct _aarch64_ctx) > room_bytes ||
        tracee_get(tracee, NT_ARM_SVE, record, bytes) != bytes)
        return false;
    struct sve_context start = {.head = {SVE_MAGIC, (uint32_t)bytes}, .vl = header.vector_bytes};
    memcpy(record, &start, sizeof start);
    return true;
}

size_t context_save(const struct tracee *tracee, const struct context *context, struct parcel *parcel)
{
    mcontext_t *frame = &parcel->block.frame.context.uc_mcontext;
    memcpy(frame->regs, context->saved.regs, sizeof frame->regs);
    frame->sp = context->saved.sp;
    frame->pc = context->saved.pc;
    frame->pstate = context->saved.pstate;

    struct user_fpsimd_struct vectors;
    if (!tracee_get(tracee, NT_PRFPREG, &vectors, sizeof vectors) || uses_matrix_unit(tracee))
        return 0;
    struct fpsimd_context record = {{FPSIMD_MAGIC, sizeof record}, vectors.fpsr, vectors.fpcr, {0}};
    memcpy(record.vregs, vectors.vregs, sizeof record.vregs);
    memcpy(frame->__reserved, &record, sizeof record);
    /* A system call keeps no more than the low 128 bits. */
    bool is_whole = !context->has_returned || save_scalable_state(tracee, frame->__reserved + sizeof record,
                                                                  sizeof frame->__reserved - sizeof record);
    return is_whole ? sizeof parcel->block : 0;
}

void context_place(struct parcel *parcel, uintptr_t address)
{
    (void)parcel, (void)address;
}

bool context_divert(const struct tracee *tracee, const struct context *context, uintptr_t function,
                    uintptr_t address)
{
    struct user_regs_struct registers = context->saved;
    registers.pc = function;
    registers.regs[0] = registers.sp = address;
    registers.pstate &= ~STATE_BRANCH_TYPE;
    return tracee_set(tracee, NT_PRSTATUS, &registers, sizeof registers);
}

/* With only the first of the two steps taken, the call fails for its bad arguments. */
bool context_replace_call(const struct tracee *tracee, long number, uint64_t first, uint64_t second)
{
    struct user_regs_struct registers;
    if (!tracee_get(tracee, NT_PRSTATUS, &registers, sizeof registers))
        return false;
    registers.regs[0] = first;
    registers.regs[1] = second;
    return tracee_set(tracee, NT_PRSTATUS, &registers, sizeof registers) &&
           tracee_set(tracee, NT_ARM_SYSTEM_CALL, &(int){(int)number}, sizeof(int));
}

bool context_is_signal_return(const struct target *target, uintptr_t address)
{
    uint64_t code;
    return target_read(target, address, &code, sizeof code) &&
           code == 0xd4000001d2801168; /* mov x8, #139; svc */
}

#endif
