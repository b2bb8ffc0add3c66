#include "unwind/machine.h"

#ifdef __aarch64__

#include <signal.h>

void machine_load_context(struct registers *registers, const ucontext_t *context)
{
    for (unsigned number = 0; number < REGISTER_SP; number++)
        registers_set(registers, number, context->uc_mcontext.regs[number]);
    registers_set(registers, REGISTER_SP, context->uc_mcontext.sp);
    registers->pc = context->uc_mcontext.pc;
    registers->pc_is_exact = true;
}

/* The frame is a siginfo and a ucontext. Only a handler with SA_SIGINFO has arguments that point to them. */
uintptr_t machine_context_of_new_handler(const struct registers *registers)
{
    const uintptr_t *values = registers->values, context = values[REGISTER_SP] + sizeof(siginfo_t);
    bool is_at_frame = values[0] < NSIG && values[1] == values[REGISTER_SP] && values[2] == context;
    return is_at_frame && values[REGISTER_FP] >= context + sizeof(ucontext_t) ? context : 0;
}

void machine_load_arguments(struct registers *registers, const uintptr_t arguments[6])
{
    for (unsigned number = 0; number < 6; number++)
        registers_set(registers, number, arguments[number]);
}

uintptr_t machine_first_return_address(const ucontext_t *context)
{
    return context->uc_mcontext.regs[REGISTER_RETURN];
}

bool machine_leave_signal(struct registers *registers, struct memory_reader *code,
                          struct memory_reader *stack)
{
    const uint64_t sigreturn = 0xd4000001d2801168; /* mov x8, #139; svc #0 */
    uint64_t instructions;
    if (!reader_read(code, registers->pc, &instructions, sizeof instructions) || instructions != sigreturn)
        return false;

    /* x0 to x30, sp and pc, in a row. */
    uintptr_t saved =
        registers->values[REGISTER_SP] + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
    for (unsigned number = 0; number <= REGISTERS; number++) {
        uintptr_t *value = number < REGISTERS ? &registers->values[number] : &registers->pc;
        if (!reader_read(stack, saved + number * sizeof *value, value, sizeof *value))
            return false;
    }
    registers->known = UINT32_MAX;
    registers->pc_is_exact = true;
    return true;
}

static uintptr_t past_stub(struct memory_reader *code, uintptr_t address)
{
    uint32_t words[3];
    if (!reader_read(code, address, words, sizeof words))
        return address;
    unsigned skipped = words[0] == 0xd503245f; /* bti c */
    uint32_t adrp = words[skipped], ldr = words[skipped + 1];
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211) /* adrp x16; ldr x17, [x16] */
        return address;
    intptr_t pages = (intptr_t)((int32_t)(adrp << 8) >> 13) * 4 + (adrp >> 29 & 3);
    uintptr_t slot = ((address + 4 * skipped) & ~0xfffUL) + (uintptr_t)pages * 4096 + (ldr >> 10 & 0xfff) * 8,
              target;
    return reader_read(code, slot, &target, sizeof target) ? target : address;
}

static bool is_indirect_call(uint32_t instruction)
{
    return (instruction & 0xfefff000) == 0xd63f0000; /* blr, signed or not */
}

bool machine_calls_indirectly(uintptr_t address, uintptr_t callee)
{
    (void)callee;
    return address % sizeof(uint32_t) == 0 && is_indirect_call(((const uint32_t *)address)[-1]);
}

static uintptr_t branch_target(uintptr_t at, uint32_t instruction)
{
    return at + (uintptr_t)((int32_t)(instruction << 6) >> 4);
}

bool machine_follows_call(struct memory_reader *code, uintptr_t address, uintptr_t *target)
{
    uint32_t instruction;
    uintptr_t at = address - sizeof instruction;
    if (at % sizeof instruction || !reader_read(code, at, &instruction, sizeof instruction))
        return false;
    bool is_direct = instruction >> 26 == 0x25; /* bl */
    *target = is_direct ? past_stub(code, branch_target(at, instruction)) : 0;
    return is_direct || is_indirect_call(instruction);
}

bool machine_ends_fiber(struct memory_reader *code, uintptr_t address)
{
    uint32_t words[2];
    uintptr_t target;
    if (address % sizeof *words || !reader_read(code, address - sizeof *words, words, sizeof words))
        return false;
    if (!machine_follows_call(code, address, &target))
        return (words[0] & 0xffbffc1f) == 0xd61f0000;                    /* br or ret */
    return (words[1] & 0xffe0001f) == 0xd4200000 || words[1] >> 16 == 0; /* brk or udf */
}

uintptr_t machine_callee(struct memory_reader *code, uintptr_t address)
{
    uintptr_t target;
    return machine_follows_call(code, address, &target) ? target : 0;
}

uintptr_t machine_branch_target(struct memory_reader *code, uintptr_t address)
{
    uint32_t instruction;
    uintptr_t at = address - sizeof instruction;
    bool is_read = at % sizeof instruction == 0 && reader_read(code, at, &instruction, sizeof instruction);
    return is_read && (instruction >> 26 & 0x1f) == 5 ? branch_target(at, instruction) : 0; /* b or bl */
}

/* Compilers put the frame record at either end of the frame. */
size_t machine_locals_bytes(struct memory_reader *code, uintptr_t function, uintptr_t pc)
{
    (void)code, (void)function, (void)pc;
    return 0;
}

#endif
