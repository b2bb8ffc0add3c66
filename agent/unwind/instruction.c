#include "unwind/instruction.h"

enum {
    LONGEST_BYTES = 15,
    REX_B = 1,
    REX_R = 4,
    REX_W = 8,
    SP = 4,
    FP = 5,
    WORD = 8,
};

/* What follows each opcode.
 *   m  a ModR/M byte     1, 2, 3, 8  so many bytes    z  2 or 4 bytes    v  2, 4 or 8
 *   M  m and 1           Z  m and z                   t  m, and for "test" an immediate
 *   p  it is a prefix    e  it leads to another map   x  it is not valid */
static const char first_map[] = "mmmm1zxxmmmm1zxe"
                                "mmmm1zxxmmmm1zxx"
                                "mmmm1zpxmmmm1zpx"
                                "mmmm1zpxmmmm1zpx"
                                "pppppppppppppppp"
                                "----------------"
                                "xxemppppzZ1M----"
                                "1111111111111111"
                                "MZxMmmmmmmmmmmmm"
                                "----------x-----"
                                "8888----1z------"
                                "11111111vvvvvvvv"
                                "MM2-eeMZ3-2-x1x-"
                                "mmmmxxx-mmmmmmmm"
                                "11111111zzx1----"
                                "pxppx-tt------mm";
static const char second_map[] = "mmmmx-----xxxm-M"
                                 "mmmmmmmmmmmmmmmm"
                                 "mmmmxxxxmmmmmmmm"
                                 "------x-exexxxxx"
                                 "mmmmmmmmmmmmmmmm"
                                 "mmmmmmmmmmmmmmmm"
                                 "mmmmmmmmmmmmmmmm"
                                 "MMMMmmm-mmmmmmmm"
                                 "zzzzzzzzzzzzzzzz"
                                 "mmmmmmmmmmmmmmmm"
                                 "---mMmxx---mMmmm"
                                 "mmmmmmmmmxMmmmmm"
                                 "mmMmMMMm--------"
                                 "mmmmmmmmmmmmmmmm"
                                 "mmmmmmmmmmmmmmmm"
                                 "mmmmmmmmmmmmmmmx";

struct decoding {
    const uint8_t *at;
    uint8_t rex, map, opcode;
    bool is_16_bit;
    uint8_t mode, extension; /* of ModR/M; the second is its register's low bits */
    uint8_t reg, base;       /* by number; the second is also the register that mode 3 names */
    bool has_index;
    int32_t displacement, immediate;
};

static int32_t take_signed(struct decoding *decoding, unsigned bytes)
{
    int32_t value = 0;
    if (bytes == sizeof value)
        __builtin_memcpy(&value, decoding->at, sizeof value);
    else if (bytes == 1)
        value = *decoding->at - (*decoding->at & 0x80 ? 0x100 : 0);
    decoding->at += bytes;
    return value;
}

/* For the escape 0f, and the VEX and EVEX prefixes. */
static void enter_other_map(struct decoding *decoding)
{
    const uint8_t *at = decoding->at;
    if (decoding->opcode == 0x0f)
        decoding->map = *at == 0x38 ? 2 : *at == 0x3a ? 3 : 1;
    else
        decoding->map = decoding->opcode == 0xc5 ? 1 : MAX(*at & 7, 1);
    at += decoding->opcode == 0x62   ? 3
          : decoding->opcode == 0xc4 ? 2
                                     : decoding->opcode == 0xc5 || decoding->map > 1;
    decoding->opcode = *at;
    decoding->at = at + 1;
}

/* Returns its letter in the maps. */
static char take_opcode(struct decoding *decoding)
{
    for (const uint8_t *end = decoding->at + LONGEST_BYTES;
         decoding->at < end && first_map[*decoding->at] == 'p'; decoding->at++) {
        decoding->is_16_bit |= *decoding->at == 0x66;
        decoding->rex = *decoding->at >> 4 == 4 ? *decoding->at : 0;
    }
    decoding->opcode = *decoding->at++;
    if (first_map[decoding->opcode] != 'e')
        return first_map[decoding->opcode];
    enter_other_map(decoding);
    return (char)(decoding->map == 1 ? second_map[decoding->opcode] : decoding->map == 3 ? 'M' : 'm');
}

static void take_operands(struct decoding *decoding)
{
    uint8_t modrm = *decoding->at++, base = modrm & 7;
    decoding->mode = modrm >> 6;
    decoding->extension = modrm >> 3 & 7;
    decoding->reg = decoding->extension | (decoding->rex & REX_R ? 8 : 0);
    if (decoding->mode != 3 && base == SP) {
        decoding->has_index = (*decoding->at >> 3 & 7) != SP;
        base = *decoding->at++ & 7;
    }
    decoding->base = base | (decoding->rex & REX_B ? 8 : 0);
    bool is_far = decoding->mode == 2 || (decoding->mode == 0 && base == FP);
    decoding->displacement = take_signed(decoding, is_far ? 4 : decoding->mode == 1);
}

static unsigned immediate_bytes(const struct decoding *decoding, char form)
{
    unsigned wide = decoding->is_16_bit && !(decoding->rex & REX_W) ? 2 : 4;
    if (form == 't')
        return decoding->extension > 1 ? 0 : decoding->opcode & 1 ? wide : 1;
    if (form == 'z' || form == 'Z' || form == 'v')
        return form == 'v' && decoding->rex & REX_W ? 8 : wide;
    return form >= '1' && form <= '8' ? (unsigned)(form - '0') : form == 'M';
}

static struct instruction with(enum effect effect, int32_t amount)
{
    return (struct instruction){.effect = effect, .amount = amount};
}

static struct instruction effect_of_copy(unsigned to, unsigned from, int32_t plus)
{
    if (to == SP)
        return with(from == FP ? EFFECT_SP_FROM_FP : from == SP ? EFFECT_MOVE_SP : EFFECT_LOSE_SP, plus);
    return with(to == FP && from == SP && !plus ? EFFECT_FP_FROM_SP : EFFECT_NONE, 0);
}

/* Of the arithmetic and the moves. */
static struct instruction effect_on_registers(const struct decoding *decoding)
{
    const unsigned other = 16, opcode = decoding->opcode,
                   operand = decoding->mode == 3 ? decoding->base : other;
    if (!(decoding->rex & REX_W))
        return with(EFFECT_NONE, 0);
    if (opcode == 0x89)
        return effect_of_copy(operand, decoding->reg, 0);
    if (opcode == 0x8b)
        return effect_of_copy(decoding->reg, operand, 0);
    if (opcode == 0x8d)
        return effect_of_copy(decoding->reg, decoding->has_index ? other : decoding->base,
                              decoding->displacement);
    if ((opcode == 0x81 || opcode == 0x83) && operand == SP && decoding->extension != 7)
        return with(decoding->extension % 5 ? EFFECT_LOSE_SP : EFFECT_MOVE_SP,
                    (int32_t)(decoding->extension ? -(int64_t)decoding->immediate : decoding->immediate));
    return with((opcode == 0x01 || opcode == 0x29) && operand == SP ? EFFECT_LOSE_SP : EFFECT_NONE, 0);
}

static struct instruction effect_of_ff(const struct decoding *decoding)
{
    bool is_by_slot = decoding->mode == 0 && decoding->base == FP && !decoding->has_index;
    if (decoding->extension == 4)
        return with(is_by_slot ? EFFECT_JUMP_BY_SLOT : EFFECT_JUMP_BY_POINTER, 0);
    return with(decoding->extension == 2   ? EFFECT_CALL
                : decoding->extension == 6 ? EFFECT_MOVE_SP
                                           : EFFECT_NONE,
                -WORD);
}

static struct instruction effect_of(const struct decoding *decoding)
{
    const uint8_t opcode = decoding->opcode;
    const bool is_fp = (opcode & 7) == FP && !(decoding->rex & REX_B);
    if (decoding->map)
        return with(decoding->map == 1 && opcode >> 4 == 8 ? EFFECT_BRANCH : EFFECT_NONE,
                    decoding->immediate);
    if (opcode >> 4 == 7)
        return with(EFFECT_BRANCH, decoding->immediate);
    if (opcode >> 3 == 0x50 >> 3 || opcode == 0x68 || opcode == 0x6a || opcode == 0x9c)
        return with(is_fp ? EFFECT_PUSH_FP : EFFECT_MOVE_SP, -WORD);
    if (opcode >> 3 == 0x58 >> 3 || opcode == 0x8f || opcode == 0x9d)
        return with(is_fp && opcode != 0x9d ? EFFECT_POP_FP : EFFECT_MOVE_SP, WORD);
    switch (opcode) {
    case 0xc3:
        return with(EFFECT_RETURN, 0);
    case 0xc9:
        return with(EFFECT_LEAVE, 0);
    case 0xe8:
        return with(EFFECT_CALL, 0);
    case 0xe9:
    case 0xeb:
        return with(EFFECT_JUMP, decoding->immediate);
    case 0xff:
        return effect_of_ff(decoding);
    default:
        return effect_on_registers(decoding);
    }
}

struct instruction instruction_decode(const uint8_t bytes[INSTRUCTION_READ_BYTES])
{
    struct decoding decoding = {.at = bytes};
    char form = take_opcode(&decoding);
    if (form == 'x' || form == 'p' || form == 'e')
        return (struct instruction){EFFECT_STOP, 1, 0};
    if (form == 'm' || form == 'M' || form == 'Z' || form == 't')
        take_operands(&decoding);
    decoding.immediate = take_signed(&decoding, immediate_bytes(&decoding, form));
    struct instruction instruction = effect_of(&decoding);
    instruction.length = (unsigned)(decoding.at - bytes);
    return instruction;
}
