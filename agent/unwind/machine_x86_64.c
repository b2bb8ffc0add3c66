#include "unwind/machine.h"

#ifdef __x86_64__

#define PROLOGUE_BYTES 128
#define LONGEST_CALL_BYTES 7

void machine_load_context(struct registers *registers, const ucontext_t *context)
{
    static const uint8_t places[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
                                     REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    registers->known = 0;
    for (unsigned number = 0; number < ARRAY_LEN(places); number++)
        registers_set(registers, number, (uintptr_t)context->uc_mcontext.gregs[places[number]]);
    registers->pc = (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
    registers->pc_is_exact = true;
}

/* The frame is a return address, the kernel's ucontext and a siginfo, and the arguments point to those. */
uintptr_t machine_context_of_new_handler(const struct registers *registers)
{
    const uintptr_t *values = registers->values, context = values[REGISTER_SP] + sizeof(uintptr_t);
    const uintptr_t info = context + offsetof(ucontext_t, uc_sigmask) + sizeof(uint64_t);
    return values[0] == 0 && values[4] == info && values[1] == context ? context : 0; /* rax, rsi, rdx */
}

void machine_load_arguments(struct registers *registers, const uintptr_t arguments[6])
{
    static const uint8_t numbers[] = {5, 4, 1, 10, 8, 9}; /* rdi, rsi, rdx, r10, r8, r9 */
    for (unsigned i = 0; i < ARRAY_LEN(numbers); i++)
        registers_set(registers, numbers[i], arguments[i]);
}

uintptr_t machine_first_return_address(const ucontext_t *context)
{
    return *(uintptr_t *)context->uc_mcontext.gregs[REG_RSP];
}

static bool read_saved(struct memory_reader *stack, uintptr_t context, unsigned place, uintptr_t *value)
{
    return reader_read(stack, context + offsetof(ucontext_t, uc_mcontext.gregs) + place * sizeof *value,
                       value, sizeof *value);
}

/* glibc's return from a signal handler has rules, and musl's has none. It is "mov $15, %rax; syscall". */
bool machine_leave_signal(struct registers *registers, struct memory_reader *code,
                          struct memory_reader *stack)
{
    uint64_t start;
    uintptr_t context = registers->values[REGISTER_SP], pc, sp, fp;
    if (registers->pc_is_exact || !reader_read(code, registers->pc, &start, sizeof start) ||
        start != 0x0f0000000fc0c748 || !read_saved(stack, context, REG_RIP, &pc) ||
        !read_saved(stack, context, REG_RSP, &sp) || !read_saved(stack, context, REG_RBP, &fp))
        return false;
    registers->known = 0;
    registers_set(registers, REGISTER_SP, sp);
    registers_set(registers, REGISTER_FP, fp);
    registers->pc = pc;
    registers->pc_is_exact = true;
    return true;
}

/* The length of "ff /2" with this ModR/M byte and the byte after it. */
static unsigned indirect_call_bytes(uint8_t modrm, uint8_t sib)
{
    unsigned mod = modrm >> 6, base = modrm & 7;
    if (mod == 3)
        return 2;
    bool has_sib = base == 4;
    bool has_long_offset = mod == 2 || (mod == 0 && (has_sib ? sib & 7 : base) == 5);
    return 2 + has_sib + (mod == 1) + 4 * has_long_offset;
}

static int32_t immediate(const uint8_t *bytes)
{
    int32_t value;
    __builtin_memcpy(&value, bytes, sizeof value);
    return value;
}

static uintptr_t past_stub(struct memory_reader *code, uintptr_t address)
{
    const uint8_t *start = reader_at(code, address, 11), *jump = start;
    if (!start)
        return address;
    jump += immediate(jump) == (int32_t)0xfa1e0ff3 ? 4 : 0; /* endbr64 */
    jump += *jump == 0xf2;                                  /* bnd */
    uintptr_t slot = address + (uintptr_t)(jump + 6 - start) + (uintptr_t)immediate(jump + 2), target;
    return jump[0] == 0xff && jump[1] == 0x25 && reader_read(code, slot, &target, sizeof target) ? target
                                                                                                 : address;
}

static bool follows_indirect_call(const uint8_t *end)
{
    for (const uint8_t *start = end - 2; start >= end - LONGEST_CALL_BYTES; start--)
        if (start[0] == 0xff && (start[1] & 0x38) == 0x10 &&
            start + indirect_call_bytes(start[1], start[2]) == end)
            return true;
    return false;
}

bool machine_calls_indirectly(uintptr_t address, uintptr_t callee)
{
    const uint8_t *end = (const uint8_t *)address;
    return !(end[-5] == 0xe8 && address + (uintptr_t)immediate(end - 4) == callee) &&
           follows_indirect_call(end);
}

bool machine_follows_call(struct memory_reader *code, uintptr_t address, uintptr_t *target)
{
    const uint8_t *bytes = reader_at(code, address - LONGEST_CALL_BYTES, LONGEST_CALL_BYTES + 1);
    if (!bytes)
        return false;
    const uint8_t *end = bytes + LONGEST_CALL_BYTES;
    *target = 0;
    if (follows_indirect_call(end))
        return true;
    if (end[-5] != 0xe8)
        return false;
    *target = past_stub(code, address + (uintptr_t)immediate(end - 4));
    return true;
}

bool machine_ends_fiber(struct memory_reader *code, uintptr_t address)
{
    uint8_t bytes[4];
    uintptr_t target;
    if (!reader_read(code, address - 2, bytes, sizeof bytes))
        return false;
    if (!machine_follows_call(code, address, &target))
        return bytes[0] == 0xff && (bytes[1] & 0xf8) == 0xe0; /* jmp *%register */
    return bytes[2] == 0xcc || bytes[2] == 0xf4 ||
           (bytes[2] == 0x0f && bytes[3] == 0x0b); /* int3, hlt, ud2 */
}

uintptr_t machine_callee(struct memory_reader *code, uintptr_t address)
{
    uintptr_t target;
    const uint8_t *call = reader_at(code, address - 6, 6);
    if (call && call[0] == 0xff && call[1] == 0x15) /* call *slot(%rip), as with -fno-plt */
        return reader_read(code, address + (uintptr_t)immediate(call + 2), &target, sizeof target) ? target
                                                                                                   : 0;
    return call && call[1] == 0xe8 ? past_stub(code, address + (uintptr_t)immediate(call + 2)) : 0;
}

uintptr_t machine_branch_target(struct memory_reader *code, uintptr_t address)
{
    const uint8_t *branch = reader_at(code, address - 5, 5);
    return branch && (*branch == 0xe8 || *branch == 0xe9) ? address + (uintptr_t)immediate(branch + 1) : 0;
}

size_t machine_locals_bytes(struct memory_reader *code, uintptr_t function, uintptr_t pc)
{
    for (uintptr_t at = function; at < MIN(pc, function + PROLOGUE_BYTES); at++) {
        const uint8_t *bytes = reader_at(code, at, 7);
        if (!bytes || bytes[0] != 0x48)
            continue;
        if (bytes[1] == 0x83 && bytes[2] == 0xec) /* sub $byte, %rsp */
            return bytes[3];
        if (bytes[1] == 0x81 && bytes[2] == 0xec) /* sub $long, %rsp */
            return (uint32_t)immediate(bytes + 3);
        if (bytes[1] == 0x83 && bytes[2] == 0xc4 && bytes[3] == 0x80) /* add $-128, %rsp */
            return 128;
    }
    return 0;
}

#endif
