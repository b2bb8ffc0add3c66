#include "unwind/expression.h"

enum operation {
    OP_DEREF = 0x06,
    OP_CONST1U = 0x08, /* then signed, and the same for 2, 4 and 8 bytes */
    OP_CONST8S = 0x0f,
    OP_CONSTU,
    OP_CONSTS,
    OP_DUP,
    OP_DROP,
    OP_AND = 0x1a,
    OP_MINUS = 0x1c,
    OP_MUL = 0x1e,
    OP_OR = 0x21,
    OP_PLUS,
    OP_PLUS_UCONST,
    OP_SHL,
    OP_SHR,
    OP_XOR = 0x27,
    OP_EQ = 0x29,
    OP_GE,
    OP_GT,
    OP_LE,
    OP_LT,
    OP_NE,
    OP_LIT0 = 0x30,
    OP_LIT31 = 0x4f,
    OP_BREG0 = 0x70,
    OP_BREG31 = 0x8f,
    OP_NOP = 0x96,
};

struct evaluation {
    struct cursor code; /* its `has_failed` stands for every failure */
    const struct registers *registers;
    struct memory_reader *memory;
    uintptr_t stack[8];
    unsigned depth;
};

static uintptr_t fail(struct evaluation *evaluation)
{
    evaluation->code.has_failed = true;
    return 0;
}

static void push(struct evaluation *evaluation, uintptr_t value)
{
    if (evaluation->depth < ARRAY_LEN(evaluation->stack))
        evaluation->stack[evaluation->depth++] = value;
    else
        fail(evaluation);
}

static uintptr_t pop(struct evaluation *evaluation)
{
    return evaluation->depth ? evaluation->stack[--evaluation->depth] : fail(evaluation);
}

static uintptr_t combine(struct evaluation *evaluation, enum operation operation)
{
    uintptr_t right = pop(evaluation), left = pop(evaluation);
    switch (operation) {
    case OP_AND:
        return left & right;
    case OP_OR:
        return left | right;
    case OP_XOR:
        return left ^ right;
    case OP_PLUS:
        return left + right;
    case OP_MINUS:
        return left - right;
    case OP_MUL:
        return left * right;
    case OP_SHL:
        return right < 64 ? left << right : 0;
    case OP_SHR:
        return right < 64 ? left >> right : 0;
    case OP_EQ:
        return left == right;
    case OP_NE:
        return left != right;
    case OP_GE:
        return (intptr_t)left >= (intptr_t)right;
    case OP_GT:
        return (intptr_t)left > (intptr_t)right;
    case OP_LE:
        return (intptr_t)left <= (intptr_t)right;
    case OP_LT:
        return (intptr_t)left < (intptr_t)right;
    default:
        return fail(evaluation);
    }
}

static uintptr_t read_register(struct evaluation *evaluation, unsigned number)
{
    const struct registers *registers = evaluation->registers;
#ifdef __x86_64__
    if (number == REGISTER_RETURN)
        return registers->pc;
#endif
    return registers_has(registers, number) ? registers->values[number] : fail(evaluation);
}

/* Returns the value that the operation pushes. */
static uintptr_t compute(struct evaluation *evaluation, enum operation operation)
{
    struct cursor *code = &evaluation->code;
    uintptr_t value;
    if (operation >= OP_LIT0 && operation <= OP_LIT31)
        return operation - OP_LIT0;
    if (operation >= OP_BREG0 && operation <= OP_BREG31) {
        value = read_register(evaluation, operation - OP_BREG0);
        return value + cursor_sleb(code);
    }
    if (operation >= OP_CONST1U && operation <= OP_CONST8S) {
        size_t bytes = 1U << (operation - OP_CONST1U) / 2;
        return operation & 1 ? (uintptr_t)cursor_signed(code, bytes) : cursor_unsigned(code, bytes);
    }
    switch (operation) {
    case OP_CONSTU:
    case OP_CONSTS:
        return cursor_leb128(code, operation == OP_CONSTS);
    case OP_DEREF:
        return reader_read(evaluation->memory, pop(evaluation), &value, sizeof value) ? value
                                                                                      : fail(evaluation);
    case OP_PLUS_UCONST:
        value = pop(evaluation);
        return value + cursor_uleb(code);
    case OP_DUP:
        push(evaluation, value = pop(evaluation));
        return value;
    default:
        return combine(evaluation, operation);
    }
}

bool expression_evaluate(struct cursor code, const struct registers *registers, struct memory_reader *memory,
                         uintptr_t first, uintptr_t *result)
{
    struct evaluation evaluation = {code, registers, memory, {first}, 1};
    while (cursor_has_more(&evaluation.code)) {
        enum operation operation = (enum operation)cursor_unsigned(&evaluation.code, 1);
        if (operation == OP_DROP)
            pop(&evaluation);
        else if (operation != OP_NOP)
            push(&evaluation, compute(&evaluation, operation));
    }
    *result = pop(&evaluation);
    return !evaluation.code.has_failed;
}
