/* Decodes as much of an x86-64 instruction as says how long it is, and what it does to the stack and the
 * flow. */
#pragma once

#include "base/base.h"

#define INSTRUCTION_READ_BYTES 32

enum effect {
    EFFECT_NONE,
    EFFECT_STOP, /* a trap, or no valid instruction */
    EFFECT_RETURN,
    EFFECT_CALL,
    EFFECT_JUMP,   /* by `amount`, from its end */
    EFFECT_BRANCH, /* the same, or not */
    EFFECT_JUMP_BY_POINTER,
    EFFECT_JUMP_BY_SLOT, /* to another function, as a linker's stub does */
    EFFECT_MOVE_SP,      /* by `amount` */
    EFFECT_PUSH_FP,
    EFFECT_POP_FP,
    EFFECT_FP_FROM_SP,
    EFFECT_SP_FROM_FP, /* plus `amount` */
    EFFECT_LEAVE,
    EFFECT_LOSE_SP, /* it is aligned, or moved by a variable amount */
};

struct instruction {
    enum effect effect;
    unsigned length;
    int32_t amount;
};

struct instruction instruction_decode(const uint8_t bytes[INSTRUCTION_READ_BYTES]);
