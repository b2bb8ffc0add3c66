#include "plan/machine.h"

#ifdef __x86_64__

#include <Zydis/Zydis.h>
#include <string.h>

#define WORD_BYTES 8
#define LONGEST_FLAGS_SEARCH 64
#define LONGEST_MOVE_BYTES (1 << 30)

/* As instructions encode them. */
enum {
    CODE_SP = 4,
    CODE_FP = 5,
    MOD_REGISTER = 3,
};

struct decoded {
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

#define EACH_OPERAND(operand, decoded)                                                                       \
    for (const ZydisDecodedOperand *(operand) = (decoded)->operands;                                         \
         (operand) < (decoded)->operands + (decoded)->instruction.operand_count; (operand)++)

static bool decode(const uint8_t *bytes, size_t size_bytes, struct decoded *out)
{
    ZydisDecoderInit(&out->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(
        ZydisDecoderDecodeInstruction(&out->decoder, &out->context, bytes, size_bytes, &out->instruction));
}

/* That takes as long again, and most instructions can do without. */
static bool decode_operands(struct decoded *decoded)
{
    return ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoded->decoder, &decoded->context,
                                                   &decoded->instruction, decoded->operands,
                                                   ZYDIS_MAX_OPERAND_COUNT));
}

static bool decode_fully(const struct step *step, const uint8_t *bytes, struct decoded *out)
{
    return decode(bytes, step->length, out) && decode_operands(out);
}

static ZydisRegister whole(ZydisRegister part)
{
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

static bool writes(const struct decoded *decoded, ZydisRegister name)
{
    EACH_OPERAND (operand, decoded)
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && whole(operand->reg.value) == name &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            return true;
    return false;
}

static bool is_from_rip(const ZydisDecodedInstruction *instruction)
{
    return instruction->attributes & ZYDIS_ATTRIB_HAS_MODRM && instruction->raw.modrm.mod == 0 &&
           instruction->raw.modrm.rm == CODE_FP;
}

static enum flow flow_of(const ZydisDecodedInstruction *instruction)
{
    bool is_far = instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
    case ZYDIS_MNEMONIC_INT3:
        return FLOW_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return is_far                                ? FLOW_ODD
               : instruction->raw.imm[0].is_relative ? FLOW_JUMP
               : is_from_rip(instruction)            ? FLOW_SLOT_JUMP
                                                     : FLOW_POINTER_JUMP;
    case ZYDIS_MNEMONIC_RET:
        return is_far ? FLOW_ODD : FLOW_RETURN;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return FLOW_TRAP;
    default:
        return instruction->meta.category == ZYDIS_CATEGORY_RET ? FLOW_ODD
               : instruction->raw.imm[0].is_relative            ? FLOW_BRANCH
                                                                : FLOW_ON;
    }
}

static void set_stack(struct step *step, enum stack_effect effect, int64_t amount)
{
    bool is_sane = amount > -LONGEST_MOVE_BYTES && amount < LONGEST_MOVE_BYTES;
    step->stack = is_sane ? effect : STACK_LOST;
    step->amount = is_sane ? (int32_t)amount : 0;
}

/* If the instruction sets a register to another plus a constant, returns that other. */
static ZydisRegister read_sum(const struct decoded *decoded, int64_t *constant)
{
    const ZydisDecodedOperand *to = &decoded->operands[0], *from = &decoded->operands[1];
    ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
    *constant = 0;
    if (mnemonic == ZYDIS_MNEMONIC_MOV && from->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return from->reg.value;
    if (mnemonic == ZYDIS_MNEMONIC_LEA && !from->mem.index) {
        *constant = from->mem.disp.value;
        return from->mem.base;
    }
    if ((mnemonic != ZYDIS_MNEMONIC_ADD && mnemonic != ZYDIS_MNEMONIC_SUB) ||
        to->type != ZYDIS_OPERAND_TYPE_REGISTER || from->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return ZYDIS_REGISTER_NONE;
    *constant = mnemonic == ZYDIS_MNEMONIC_ADD ? from->imm.value.s : -from->imm.value.s;
    return to->reg.value;
}

static bool may_name_sp(const ZydisDecodedInstruction *instruction)
{
    if (!(instruction->attributes & ZYDIS_ATTRIB_HAS_MODRM))
        return (instruction->opcode & 7) == CODE_SP;
    return instruction->raw.modrm.reg == CODE_SP ||
           (instruction->raw.modrm.rm == CODE_SP && instruction->raw.modrm.mod == MOD_REGISTER) ||
           (instruction->raw.modrm.reg == CODE_FP && instruction->mnemonic == ZYDIS_MNEMONIC_LEA);
}

static void read_stack_effect(struct decoded *decoded, struct step *step)
{
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    if (instruction->mnemonic == ZYDIS_MNEMONIC_LEAVE)
        return set_stack(step, STACK_FROM_FP, -WORD_BYTES);
    if (instruction->mnemonic == ZYDIS_MNEMONIC_ENTER)
        return set_stack(step, STACK_LOST, 0);
    if (instruction->meta.category == ZYDIS_CATEGORY_PUSH)
        return set_stack(step, STACK_GROWS, instruction->operand_width / NBBY);
    bool names_sp = may_name_sp(instruction) && decode_operands(decoded);
    if (instruction->meta.category == ZYDIS_CATEGORY_POP) {
        bool pops_sp = names_sp && is_register(decoded->operands, ZYDIS_REGISTER_RSP);
        return set_stack(step, pops_sp ? STACK_LOST : STACK_GROWS, -instruction->operand_width / NBBY);
    }
    if (!names_sp || !instruction->operand_count)
        return;
    int64_t constant;
    ZydisRegister from = read_sum(decoded, &constant);
    bool sets_sp = is_register(decoded->operands, ZYDIS_REGISTER_RSP);
    if (sets_sp && (from == ZYDIS_REGISTER_RSP || from == ZYDIS_REGISTER_RBP))
        set_stack(step, from == ZYDIS_REGISTER_RSP ? STACK_GROWS : STACK_FROM_FP, -constant);
    else if (from == ZYDIS_REGISTER_RSP && is_register(decoded->operands, ZYDIS_REGISTER_RBP))
        set_stack(step, STACK_TO_FP, -constant);
    else if (writes(decoded, ZYDIS_REGISTER_RSP))
        set_stack(step, STACK_LOST, 0);
}

static uint32_t offset_from_end(const struct object *object, const struct step *step, int64_t distance)
{
    return object_offset_of(object, object->image.first_address + step_end(step) + (uint64_t)distance);
}

static void read_addresses(const struct object *object, const ZydisDecodedInstruction *instruction,
                           struct step *step)
{
    const ZydisDecodedInstructionRaw *raw = &instruction->raw;
    if (raw->imm[0].is_relative) {
        step->target = offset_from_end(object, step, raw->imm[0].value.s);
    } else if (is_from_rip(instruction)) {
        step->reference = offset_from_end(object, step, raw->disp.value);
        step->loads_reference = instruction->mnemonic != ZYDIS_MNEMONIC_LEA;
    } else if (object->is_fixed) {
        step->reference = object_offset_of(object, (uint64_t)raw->disp.value);
        if (!step->reference && instruction->mnemonic == ZYDIS_MNEMONIC_MOV)
            step->reference = object_offset_of(object, raw->imm[0].value.u);
    }
}

/* Zydis also calls the opcodes that are reserved for hints "nop". */
static bool is_filler(const ZydisDecodedInstruction *instruction)
{
    return instruction->mnemonic == ZYDIS_MNEMONIC_INT3 ||
           (instruction->mnemonic == ZYDIS_MNEMONIC_NOP && !instruction->raw.disp.value &&
            (instruction->opcode == 0x90 || instruction->opcode == 0x1f));
}

bool machine_decode(const struct object *object, const uint8_t *bytes, size_t size_bytes, uint32_t offset,
                    struct step *step)
{
    struct decoded decoded;
    if (!decode(bytes, size_bytes, &decoded))
        return false;
    const ZydisDecodedInstruction *instruction = &decoded.instruction;
    *step = (struct step){.offset = offset,
                          .length = instruction->length,
                          .flow = flow_of(instruction),
                          .is_filler = is_filler(instruction)};
    read_addresses(object, instruction, step);
    if (step->flow == FLOW_ON)
        read_stack_effect(&decoded, step);
    return true;
}

/* Where a system call is made can matter to the kernel, to a signal handler and to a new thread. */
static bool is_special(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_CET:
    case ZYDIS_CATEGORY_INTERRUPT:
    case ZYDIS_CATEGORY_IO:
    case ZYDIS_CATEGORY_IOSTRINGOP:
    case ZYDIS_CATEGORY_SGX:
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_SYSRET:
    case ZYDIS_CATEGORY_VTX:
        return true;
    default:
        return instruction->meta.isa_ext == ZYDIS_ISA_EXT_RTM || instruction->mnemonic == ZYDIS_MNEMONIC_STD;
    }
}

static bool can_move(const struct step *step, const ZydisDecodedInstruction *instruction)
{
    if (is_special(instruction) || step->flow == FLOW_CALL || step->flow == FLOW_TRAP ||
        step->flow == FLOW_ODD)
        return false;
    if (step_is_direct_jump(step))
        return step->target && !(instruction->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE);
    return !is_from_rip(instruction) || (step->reference && instruction->address_width == 64);
}

static uint32_t dwarf_mask(ZydisRegister name)
{
    static const uint8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    unsigned code = (unsigned)whole(name) - ZYDIS_REGISTER_RAX;
    return code < ARRAY_LEN(numbers) ? 1U << numbers[code] : 0;
}

/* Between the stack pointer and the return address. */
static bool is_in_frame(const struct step *step, const ZydisDecodedOperand *operand)
{
    bool is_from_fp = operand->mem.base == ZYDIS_REGISTER_RBP && step->has_frame_pointer;
    if ((!is_from_fp && operand->mem.base != ZYDIS_REGISTER_RSP) || operand->mem.index || !operand->size ||
        operand->visibility != ZYDIS_OPERAND_VISIBILITY_EXPLICIT || operand->mem.segment != ZYDIS_REGISTER_SS)
        return false;
    int64_t depth = (is_from_fp ? WORD_BYTES : step->depth) - operand->mem.disp.value;
    return depth <= step->depth && depth >= operand->size / NBBY;
}

static void note_memory(const struct step *step, const ZydisDecodedOperand *operand, struct traits *traits)
{
    ZydisRegister base = operand->mem.base;
    bool is_on_stack = base == ZYDIS_REGISTER_RSP || (base == ZYDIS_REGISTER_RBP && step->has_frame_pointer);
    bool is_fixed = !operand->mem.index && (!base || base == ZYDIS_REGISTER_RIP);
    bool is_push = step->stack == STACK_GROWS && operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
    bool stores = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    traits->may_fault |= !is_on_stack && !is_fixed;
    traits->stores_off_stack |= stores && !is_on_stack;
    traits->reads_below_stack |=
        base == ZYDIS_REGISTER_RSP && (operand->mem.disp.value < 0 || operand->mem.index);
    traits->can_precede &= !stores || is_push || is_in_frame(step, operand);
}

static bool is_slow(const ZydisDecodedInstruction *instruction)
{
    ZydisInstructionCategory category = instruction->meta.category;
    return category == ZYDIS_CATEGORY_STRINGOP || category == ZYDIS_CATEGORY_SYSTEM ||
           category == ZYDIS_CATEGORY_WAITPKG || category == ZYDIS_CATEGORY_RDRAND ||
           category == ZYDIS_CATEGORY_RDSEED || instruction->mnemonic == ZYDIS_MNEMONIC_CPUID;
}

struct traits machine_traits(const struct step *step, const uint8_t *bytes)
{
    struct decoded decoded;
    if (!decode_fully(step, bytes, &decoded))
        return (struct traits){0};
    const ZydisDecodedInstruction *instruction = &decoded.instruction;
    ZydisMnemonic mnemonic = instruction->mnemonic;
    struct traits traits = {
        .can_move = can_move(step, instruction),
        .can_precede =
            mnemonic == ZYDIS_MNEMONIC_ENDBR64 || (!is_special(instruction) && !is_slow(instruction)),
        .can_redirect = step->flow == FLOW_CALL && step->target && step->length == PLAN_JUMP_BYTES,
        .may_fault = mnemonic == ZYDIS_MNEMONIC_DIV || mnemonic == ZYDIS_MNEMONIC_IDIV,
    };
    EACH_OPERAND (operand, &decoded) {
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            traits.written_registers |= dwarf_mask(operand->reg.value);
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN &&
            !step->is_filler)
            note_memory(step, operand, &traits);
    }
    return traits;
}

bool machine_is_far(const struct step *step, const uint8_t *bytes)
{
    struct decoded decoded;
    return decode(bytes, step->length, &decoded) && decoded.instruction.raw.imm[0].size == 32;
}

bool machine_copy(struct plan_point *point, const struct step *step, const uint8_t *bytes)
{
    struct decoded decoded;
    if (!decode(bytes, step->length, &decoded))
        return false;
    const ZydisDecodedInstructionRaw *raw = &decoded.instruction.raw;
    if (step_is_direct_jump(step))
        return raw->imm[0].size == 32 &&
               machine_append(point, bytes, step->length, raw->imm[0].offset, step->target);
    return machine_append(point, bytes, step->length, raw->disp.offset,
                          is_from_rip(&decoded.instruction) ? step->reference : 0);
}

bool machine_copy_skipping(struct plan_point *point, const struct step *step, const uint8_t *bytes,
                           unsigned gap_bytes)
{
    uint8_t copy[ZYDIS_MAX_INSTRUCTION_LENGTH];
    size_t distance_bytes = machine_is_far(step, bytes) ? sizeof(int32_t) : 1;
    memcpy(mempcpy(copy, bytes, step->length - distance_bytes), &gap_bytes, distance_bytes);
    return machine_append(point, copy, step->length, 0, 0);
}

bool machine_copy_inverted(struct plan_point *point, const struct step *step, const uint8_t *bytes,
                           unsigned gap_bytes)
{
    bool is_short = step->length == 2 && (bytes[0] & 0xf0) == 0x70,
         is_long = step->length == 6 && bytes[0] == 0x0f;
    if (!machine_copy_skipping(point, step, bytes, gap_bytes) || (!is_short && !is_long))
        return false;
    point->code[point->code_bytes - step->length + is_long] ^= 1;
    return true;
}

bool machine_add_jump(struct plan_point *point, uint32_t target)
{
    return machine_append(point, (uint8_t[PLAN_JUMP_BYTES]){0xe9}, PLAN_JUMP_BYTES, 1, target);
}

/* The heap starts somewhere in the 1 GiB above a program, and a relay must be well within 2 GiB of its stub.
 */
static enum prospect prospect_of(const struct object *object, uint8_t top_byte, bool is_through_pointer)
{
    if (!top_byte || top_byte == 0xff)
        return PROSPECT_NONE;
    if (top_byte < 0x48 || top_byte >= 0xf8)
        return top_byte < 0x48 || !object->is_fixed || is_through_pointer ? PROSPECT_FAIR : PROSPECT_NONE;
    bool is_in_reach = top_byte < 0x77 || (!object->is_fixed && top_byte >= 0x89);
    return is_in_reach || is_through_pointer ? PROSPECT_GOOD : PROSPECT_NONE;
}

enum prospect machine_relay_prospect(struct object *object, uint32_t offset, unsigned room_bytes,
                                     uint32_t end)
{
    uint8_t bytes[PLAN_LONGEST_JUMP_BYTES];
    object_peek(object, offset, bytes, sizeof bytes);
    enum prospect best = PROSPECT_NONE;
    for (unsigned head_bytes = 1; head_bytes <= MIN(room_bytes, 4); head_bytes++) {
        enum prospect own = prospect_of(object, bytes[head_bytes + 3], head_bytes >= 3);
        best = MAX(best, offset + head_bytes + 4 > end ? MIN(own, PROSPECT_FAIR) : own);
    }
    return best;
}

/* A switch in position-independent code adds its table's address to one of the entries. Nobody adds to the
 * address of a function. */
enum pointer_jump machine_judge_jump(const struct step *first, const struct step *jump, const uint8_t *bytes)
{
    struct decoded decoded;
    if (!decode_fully(jump, bytes, &decoded) || decoded.operands->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return POINTER_JUMP_ANY;
    ZydisRegister pointer = decoded.operands->reg.value;
    for (const struct step *step = jump; step > first;) {
        bytes -= (--step)->length;
        if (!decode_fully(step, bytes, &decoded) || !writes(&decoded, pointer))
            continue;
        ZydisMnemonic mnemonic = decoded.instruction.mnemonic;
        bool adds = mnemonic == ZYDIS_MNEMONIC_ADD ||
                    (mnemonic == ZYDIS_MNEMONIC_LEA && decoded.operands[1].mem.index);
        return adds ? POINTER_JUMP_SWITCH : POINTER_JUMP_ANY;
    }
    return POINTER_JUMP_ANY;
}

static uint32_t past_endbr(struct object *object, uint32_t offset)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    uint8_t bytes[sizeof endbr64];
    object_peek(object, offset, bytes, sizeof bytes);
    return memcmp(bytes, endbr64, sizeof bytes) == 0 ? offset + (uint32_t)sizeof bytes : offset;
}

uint32_t machine_stub_slot(struct object *object, uint32_t offset)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    struct step step;
    offset = past_endbr(object, offset);
    object_peek(object, offset, bytes, sizeof bytes);
    return machine_decode(object, bytes, sizeof bytes, offset, &step) && step.flow == FLOW_SLOT_JUMP
               ? step.reference
               : 0;
}

bool machine_needs_flags(struct object *object, uint32_t offset, bool may_return_them)
{
    ZydisAccessedFlagsMask unset =
        ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF;
    for (unsigned steps = 0; steps < LONGEST_FLAGS_SEARCH && unset; steps++) {
        uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
        struct decoded decoded;
        struct step step;
        object_peek(object, offset, bytes, sizeof bytes);
        if (!machine_decode(object, bytes, sizeof bytes, offset, &step) ||
            !decode(bytes, sizeof bytes, &decoded))
            return true;
        const ZydisAccessedFlags *flags = decoded.instruction.cpu_flags;
        if (flags->tested & unset || decoded.instruction.mnemonic == ZYDIS_MNEMONIC_CMC)
            return true;
        if (step.flow != FLOW_ON && step.flow != FLOW_BRANCH && step.flow != FLOW_JUMP)
            return may_return_them && step.flow == FLOW_RETURN;
        unset &= ~(flags->modified | flags->set_0 | flags->set_1 | flags->undefined);
        offset = step.flow == FLOW_JUMP ? step.target : step_end(&step);
    }
    return unset;
}

bool machine_is_sled(struct object *object, uint32_t offset)
{
    static const uint8_t jump_over_nop[] = {0xeb, 0x09, 0x66, 0x0f, 0x1f, 0x84};
    uint8_t bytes[sizeof jump_over_nop];
    object_peek(object, past_endbr(object, offset), bytes, sizeof bytes);
    return memcmp(bytes, jump_over_nop, sizeof bytes) == 0;
}

/* glibc skips "lock" in a process that has one thread. */
bool machine_can_split(const uint8_t *bytes)
{
    return *bytes == 0xf0;
}

#endif
