#include "plan/machine.h"

#ifdef __aarch64__

#include <string.h>

enum {
    LENGTH = 4,
    PAGE_BYTES = 4096,
    X16 = 16,
    X17 = 17,
    FP = 29,
    LR = 30,
    SP = 31,
    /* How far after adrp the rest of an address is looked for. */
    PAIR_REACH = 12,
};

#define NOP 0xd503201fU
#define B 0x14000000U

/* The Arm Architecture Reference Manual's classes of encoding. */
#define IS(word, mask, bits) (((word) & (mask)) == (bits))
#define IS_B(word) IS(word, 0xfc000000, B)
#define IS_BL(word) IS(word, 0xfc000000, 0x94000000)
#define IS_B_COND(word) IS(word, 0xff000000, 0x54000000)
#define IS_CBZ(word) IS(word, 0x7e000000, 0x34000000)
#define IS_TBZ(word) IS(word, 0x7e000000, 0x36000000)
#define IS_BRANCH_TO_REGISTER(word) IS(word, 0xfe000000, 0xd6000000)
#define IS_EXCEPTION(word) IS(word, 0xff000000, 0xd4000000)
#define IS_BRK(word) IS(word, 0xffe0001f, 0xd4200000)
#define IS_UDF(word) IS(word, 0xffff0000, 0)
#define IS_BTI(word) IS(word, 0xffffff3f, 0xd503241f)
#define IS_PAC_SP(word) IS(word, 0xffffffbf, 0xd503233f)
#define IS_ADR(word) IS(word, 0x9f000000, 0x10000000)
#define IS_ADRP(word) IS(word, 0x9f000000, 0x90000000)
#define IS_LITERAL_LOAD(word) IS(word, 0x3b000000, 0x18000000)
#define IS_ADD_IMMEDIATE(word) IS(word, 0xff800000, 0x91000000)
#define IS_SUB_IMMEDIATE(word) IS(word, 0xff800000, 0xd1000000)
#define IS_ADD_REGISTER(word) IS(word, 0xff000000, 0x8b000000)
#define IS_ADD_OR_SUB_EXTENDED(word) IS(word, 0xbfe00000, 0x8b200000)
#define IS_LOGICAL_IMMEDIATE(word) IS(word, 0x9f800000, 0x92000000)
#define IS_ADD_VECTOR_LENGTH(word) IS(word, 0xffa0f000, 0x04205000)
#define IS_PAIR_WITH_WRITEBACK(word) IS(word, 0x3a800000, 0x28800000)
#define IS_SINGLE_WITH_WRITEBACK(word) IS(word, 0x3b200400, 0x38000400)
#define IS_LDR_64(word) IS(word, 0xffc00000, 0xf9400000)
#define IS_LOAD_OR_STORE(word) IS(word, 0x0a000000, 0x08000000)

static uint32_t word_at(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static uint32_t field(uint32_t word, unsigned first, unsigned count)
{
    return word >> first & ((1U << count) - 1);
}

static int64_t signed_field(uint32_t word, unsigned first, unsigned count)
{
    return (int64_t)(field(word, first, count) ^ 1U << (count - 1)) - ((int64_t)1 << (count - 1));
}

static unsigned destination(uint32_t word)
{
    return field(word, 0, 5);
}

static unsigned source(uint32_t word)
{
    return field(word, 5, 5);
}

static int32_t immediate(uint32_t word)
{
    return (int32_t)(field(word, 10, 12) << 12 * field(word, 22, 1));
}

/* Where a direct jump or call keeps its distance, in instructions. */
static unsigned distance_first_bit(uint32_t word)
{
    return IS_B(word) || IS_BL(word) ? 0 : 5;
}

static unsigned distance_bits(uint32_t word)
{
    return IS_B(word) || IS_BL(word) ? 26 : IS_TBZ(word) ? 14 : 19;
}

static uint32_t offset_from(const struct object *object, uint32_t offset, int64_t distance)
{
    return object_offset_of(object, object->image.first_address + offset + (uint64_t)distance);
}

static int64_t adr_distance(uint32_t word)
{
    return signed_field(word, 5, 19) * 4 + field(word, 29, 2);
}

static uint32_t page_of(uint32_t word, uint32_t offset)
{
    return (uint32_t)((offset & ~(PAGE_BYTES - 1U)) + adr_distance(word) * PAGE_BYTES);
}

static enum flow flow_to_register(uint32_t word)
{
    bool is_authenticated = field(word, 11, 1);
    switch (field(word, 21, 3)) {
    case 0:
        return source(word) == LR ? FLOW_ODD : FLOW_POINTER_JUMP;
    case 1:
        return FLOW_CALL;
    case 2:
        return is_authenticated || source(word) == LR ? FLOW_RETURN : FLOW_ODD;
    default:
        return FLOW_ODD;
    }
}

static enum flow flow_of(uint32_t word)
{
    return IS_B(word)                                        ? FLOW_JUMP
           : IS_BL(word) || IS_BRK(word)                     ? FLOW_CALL
           : IS_B_COND(word) || IS_CBZ(word) || IS_TBZ(word) ? FLOW_BRANCH
           : IS_BRANCH_TO_REGISTER(word)                     ? flow_to_register(word)
           : IS_UDF(word)                                    ? FLOW_TRAP
                                                             : FLOW_ON;
}

static int32_t writeback_bytes(uint32_t word)
{
    if (IS_SINGLE_WITH_WRITEBACK(word))
        return (int32_t)signed_field(word, 12, 9);
    unsigned kind = field(word, 30, 2);
    bool is_vector = field(word, 26, 1), is_tagged = !is_vector && kind == 1 && !field(word, 22, 1);
    return (int32_t)signed_field(word, 15, 7) * (is_tagged ? 16 : 4 << (is_vector ? kind : kind / 2));
}

static void read_stack_effect(uint32_t word, struct step *step)
{
    unsigned to = destination(word), from = source(word);
    if (IS_ADD_IMMEDIATE(word) || IS_SUB_IMMEDIATE(word)) {
        step->amount = IS_SUB_IMMEDIATE(word) ? immediate(word) : -immediate(word);
        step->stack = to == SP                 ? (from == SP   ? STACK_GROWS
                                                  : from == FP ? STACK_FROM_FP
                                                               : STACK_LOST)
                      : to == FP && from == SP ? STACK_TO_FP
                                               : STACK_KEPT;
    } else if ((IS_PAIR_WITH_WRITEBACK(word) || IS_SINGLE_WITH_WRITEBACK(word)) && from == SP) {
        step->amount = -writeback_bytes(word);
        step->stack = STACK_GROWS;
    } else if (to == SP && (IS_ADD_OR_SUB_EXTENDED(word) || IS_ADD_VECTOR_LENGTH(word) ||
                            (IS_LOGICAL_IMMEDIATE(word) && field(word, 29, 2) != 3))) {
        step->stack = STACK_LOST;
    }
}

/* What the first add to the result of an adrp makes of it, or 0. */
static uint32_t complete_address(const uint8_t *bytes, size_t size_bytes, uint32_t offset)
{
    uint32_t adrp = word_at(bytes);
    for (size_t at = LENGTH; at + LENGTH <= MIN(size_bytes, PAIR_REACH * LENGTH); at += LENGTH) {
        uint32_t word = word_at(bytes + at);
        if (IS_ADD_IMMEDIATE(word) && source(word) == destination(adrp))
            return page_of(adrp, offset) + (uint32_t)immediate(word);
        if (destination(word) == destination(adrp))
            break;
    }
    return 0;
}

bool machine_decode(const struct object *object, const uint8_t *bytes, size_t size_bytes, uint32_t offset,
                    struct step *step)
{
    if (size_bytes < LENGTH || offset % LENGTH)
        return false;
    uint32_t word = word_at(bytes);
    *step = (struct step){
        .offset = offset, .length = LENGTH, .flow = flow_of(word), .is_filler = word == NOP || !word};
    if (step_is_direct_jump(step) || IS_BL(word)) {
        int64_t distance = signed_field(word, distance_first_bit(word), distance_bits(word));
        step->target = offset_from(object, offset, distance * LENGTH);
    } else if (IS_ADR(word)) {
        step->reference = offset_from(object, offset, adr_distance(word));
    } else if (IS_ADRP(word)) {
        step->target = offset_from(object, offset & ~(PAGE_BYTES - 1U), adr_distance(word) * PAGE_BYTES);
        step->reference = offset_from(object, complete_address(bytes, size_bytes, offset), 0);
    } else if (IS_LITERAL_LOAD(word)) {
        step->reference = offset_from(object, offset, signed_field(word, 5, 19) * LENGTH);
        step->loads_reference = true;
    } else {
        read_stack_effect(word, step);
    }
    return true;
}

/* An indirect call must land on bti or on the instruction that signs the return address. */
struct traits machine_traits(const struct step *step, const uint8_t *bytes)
{
    uint32_t word = word_at(bytes);
    if (IS_BTI(word) || IS_PAC_SP(word))
        return (struct traits){.can_precede = true};
    if (IS_ADR(word) || IS_LITERAL_LOAD(word) || (IS_ADRP(word) && !step->target))
        return (struct traits){.can_precede = destination(word) != LR,
                               .written_registers = 1U << destination(word)};
    bool leaves_stack = IS_LOAD_OR_STORE(word) && source(word) != SP;
    return (struct traits){.can_move = !IS_EXCEPTION(word) && step->flow != FLOW_CALL &&
                                       step->flow != FLOW_TRAP && step->flow != FLOW_ODD &&
                                       (step->target || !step_is_direct_jump(step)),
                           .may_fault = leaves_stack,
                           .stores_off_stack = leaves_stack,
                           .written_registers = UINT32_MAX};
}

bool machine_is_far(const struct step *step, const uint8_t *bytes)
{
    (void)bytes;
    return step->flow == FLOW_JUMP;
}

bool machine_copy(struct plan_point *point, const struct step *step, const uint8_t *bytes)
{
    return step->flow != FLOW_BRANCH && machine_append(point, bytes, LENGTH, 0, step->target);
}

bool machine_copy_skipping(struct plan_point *point, const struct step *step, const uint8_t *bytes,
                           unsigned gap_bytes)
{
    uint32_t word = word_at(bytes), first = distance_first_bit(word);
    word &= ~(((1U << distance_bits(word)) - 1) << first);
    word |= (1 + gap_bytes / LENGTH) << first;
    return machine_append(point, &word, step->length, 0, 0);
}

bool machine_add_jump(struct plan_point *point, uint32_t target)
{
    return machine_append(point, &(uint32_t){B}, LENGTH, 0, target);
}

/* Neither of these is needed where every instruction has room. */
bool machine_copy_inverted(struct plan_point *point, const struct step *step, const uint8_t *bytes,
                           unsigned gap_bytes)
{
    (void)point, (void)step, (void)bytes, (void)gap_bytes;
    return false;
}

enum prospect machine_relay_prospect(struct object *object, uint32_t offset, unsigned room_bytes,
                                     uint32_t end)
{
    (void)object, (void)offset, (void)room_bytes, (void)end;
    return PROSPECT_NONE;
}

/* A function's landing pad takes jumps only through the two registers that are kept for linkers' stubs. */
enum pointer_jump machine_judge_jump(const struct step *first, const struct step *jump, const uint8_t *bytes)
{
    unsigned pointer = source(word_at(bytes));
    for (const struct step *step = jump; step > first; step--) {
        uint32_t word = word_at(bytes -= LENGTH);
        if (destination(word) != pointer)
            continue;
        if (IS_ADD_REGISTER(word))
            return POINTER_JUMP_SWITCH;
        break;
    }
    return pointer == X16 || pointer == X17 ? POINTER_JUMP_TAIL_CALL : POINTER_JUMP_ANY;
}

static uint32_t past_bti(struct object *object, uint32_t offset)
{
    uint32_t word;
    object_peek(object, offset, &word, sizeof word);
    return IS_BTI(word) ? offset + LENGTH : offset;
}

uint32_t machine_stub_slot(struct object *object, uint32_t offset)
{
    uint32_t words[2];
    offset = past_bti(object, offset);
    object_peek(object, offset, words, sizeof words);
    bool is_stub = IS_ADRP(words[0]) && destination(words[0]) == X16 && IS_LDR_64(words[1]) &&
                   source(words[1]) == X16 && destination(words[1]) == X17;
    return is_stub ? page_of(words[0], offset) + field(words[1], 10, 12) * 8 : 0;
}

bool machine_needs_flags(struct object *object, uint32_t offset, bool may_return_them)
{
    (void)object, (void)offset, (void)may_return_them;
    return true;
}

bool machine_is_sled(struct object *object, uint32_t offset)
{
    static const uint32_t sled[] = {B | 8, NOP, NOP, NOP, NOP, NOP, NOP, NOP};
    uint32_t words[ARRAY_LEN(sled)];
    object_peek(object, past_bti(object, offset), words, sizeof words);
    return memcmp(words, sled, sizeof sled) == 0;
}

bool machine_can_split(const uint8_t *bytes)
{
    (void)bytes;
    return false;
}

#endif
