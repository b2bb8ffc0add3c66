#include "sources/patch/stub_machine.h"

#ifdef __aarch64__

#include <string.h>

#include "record/calls.h"
#include "sources/patch/machine.h"

#define BRANCH 0x14000000U
#define BTI_C 0xd503245fU
#define RETURN 0xd65f03c0U

/* A hook is a patched sled. */
uint8_t *stub_write_hook(uint8_t *at, struct stub_hook *hook)
{
    enum sled_kind kind = hook->is_exit ? SLED_EXIT : SLED_ENTRY;
    sled_encode(at, kind, (uintptr_t)at, hook->number, sled_trampoline(kind));
    return at + SLED_BYTES;
}

uint8_t *stub_write_rare_part(uint8_t *at, const struct stub_hook *hook)
{
    (void)hook;
    return at;
}

void stub_link(uint8_t *at, const uint8_t *end, uintptr_t target)
{
    (void)end;
    uint32_t *instruction = (uint32_t *)at, pages = (uint32_t)((target >> 12) - ((uintptr_t)at >> 12));
    if ((*instruction & 0xfc000000) == BRANCH)
        stub_encode_jump(at, (uintptr_t)at, target);
    else
        *instruction = (*instruction & 0x9f00001f) | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5;
}

bool stub_set_inline(uint8_t *hook, bool uses_it)
{
    (void)hook, (void)uses_it;
    return true;
}

void stub_undo_hook(struct registers *registers, size_t offset)
{
    const size_t last_pushed = 3 * sizeof(uint32_t);
    if (!offset || offset > last_pushed)
        return;
    registers_set(registers, REGISTER_RETURN, ((const uintptr_t *)registers->values[REGISTER_SP])[1]);
    registers->values[REGISTER_SP] += LEVEL_FRAME_BYTES;
}

bool stub_encode_jump(uint8_t code[JUMP_BYTES], uintptr_t address, uintptr_t target)
{
    uint32_t instruction = BRANCH | (uint32_t)((target - address) >> 2 & 0x3ffffff);
    memcpy(code, &instruction, sizeof instruction);
    return target - address + 128 * MIB < 256 * MIB;
}

uintptr_t stub_jump_target(uintptr_t pc)
{
    (void)pc;
    return 0;
}

bool stub_plan_empty_function(const uint8_t *function, uintptr_t image_start, struct plan_point *point)
{
    const uint32_t *code = (const uint32_t *)function;
    code += *code == BTI_C;
    *point = (struct plan_point){.offset = (uint32_t)((uintptr_t)code - image_start),
                                 .room_bytes = JUMP_BYTES,
                                 .exit_hook_at = PLAN_NO_HOOK,
                                 .code_bytes = JUMP_BYTES};
    memcpy(point->original, code, JUMP_BYTES);
    memcpy(point->code, code, JUMP_BYTES);
    return *code == RETURN;
}

#endif
