/* Any way from an instruction to a return shows where the return address is. For a function that never
 * returns, any way from its entry to the instruction does. */
#include "unwind/inference.h"

#include <string.h>

#include "unwind/instruction.h"

enum {
    WORD = 8,
    CALL_BYTES = 5,
    MOST_STEPS = 10000,
    MOST_PATHS = 64,
    MOST_TARGETS = 256,
    ENTRY_SEARCH_BYTES = 2048,
    LARGEST_FRAME_BYTES = 1 << 24,
};

/* An address on the stack, from a register's value at the start of the search. */
struct place {
    enum {
        NOWHERE,
        FROM_SP,
        FROM_FP
    } base;
    int64_t offset;
};

struct path {
    uintptr_t pc;
    struct place sp, fp;
    struct place pushed_fp, popped_fp;
    struct place at_call; /* the highest stack pointer at any */
    bool has_popped;      /* since the last call */
};

struct search {
    struct memory_reader *code;
    uintptr_t goal; /* 0 for a return */
    unsigned steps_left;
    struct path waiting[MOST_PATHS];
    uintptr_t targets[MOST_TARGETS];
    unsigned waiting_count, target_count;
};

static bool is_same(struct place a, struct place b)
{
    return a.base == b.base && a.offset == b.offset;
}

static bool is_new_target(struct search *search, uintptr_t target)
{
    for (unsigned i = 0; i < search->target_count; i++)
        if (search->targets[i] == target)
            return false;
    if (search->target_count == MOST_TARGETS)
        return false;
    search->targets[search->target_count++] = target;
    return true;
}

static void put_off(struct search *search, struct path path, uintptr_t target)
{
    path.pc = target;
    if (search->waiting_count < MOST_PATHS && is_new_target(search, target))
        search->waiting[search->waiting_count++] = path;
}

static void pop_fp(struct path *path)
{
    if (!is_same(path->sp, path->pushed_fp))
        path->popped_fp = path->sp;
    path->sp.offset += WORD;
    path->fp.base = NOWHERE;
}

static void move_stack(struct path *path, struct instruction instruction)
{
    path->has_popped |= instruction.effect == EFFECT_POP_FP || instruction.effect == EFFECT_LEAVE ||
                        (instruction.effect == EFFECT_MOVE_SP && instruction.amount > 0);
    switch (instruction.effect) {
    case EFFECT_CALL:
        if (path->sp.base != path->at_call.base || path->sp.offset > path->at_call.offset)
            path->at_call = path->sp;
        path->has_popped = false;
        break;
    case EFFECT_MOVE_SP:
        path->sp.offset += instruction.amount;
        break;
    case EFFECT_PUSH_FP:
        path->sp.offset -= WORD;
        path->pushed_fp = path->pushed_fp.base ? path->pushed_fp : path->sp;
        break;
    case EFFECT_LEAVE:
        path->sp = path->fp;
        __attribute__((fallthrough));
    case EFFECT_POP_FP:
        pop_fp(path);
        break;
    case EFFECT_FP_FROM_SP:
        path->fp = path->sp;
        break;
    case EFFECT_SP_FROM_FP:
        path->sp = (struct place){path->fp.base, path->fp.offset + instruction.amount};
        break;
    case EFFECT_LOSE_SP:
        path->sp.base = NOWHERE;
        break;
    default:
        break;
    }
}

/* A function that calls has a frame. If there seems to be none, the call never returned, and the path has run
 * on into the next function. */
static bool can_return(const struct path *path)
{
    return path->sp.base && path->sp.offset >= 0 &&
           (path->sp.base != path->at_call.base || path->sp.offset > path->at_call.offset);
}

/* A jump through a pointer is a tail call if it comes after an epilogue, and otherwise a switch. */
static bool follow(struct search *search, struct path *path)
{
    for (; search->steps_left && path->pc != search->goal; search->steps_left--) {
        const uint8_t *bytes = reader_at(search->code, path->pc, INSTRUCTION_READ_BYTES);
        struct instruction instruction =
            bytes ? instruction_decode(bytes) : (struct instruction){EFFECT_STOP, 0, 0};
        enum effect effect = instruction.effect;
        path->pc += instruction.length;
        move_stack(path, instruction);
        if (effect == EFFECT_JUMP || effect == EFFECT_BRANCH)
            put_off(search, *path, path->pc + (uintptr_t)instruction.amount);
        if (effect == EFFECT_RETURN || effect == EFFECT_JUMP_BY_SLOT || effect == EFFECT_JUMP_BY_POINTER)
            return !search->goal && can_return(path) &&
                   (effect != EFFECT_JUMP_BY_POINTER || path->has_popped);
        if (effect == EFFECT_JUMP || effect == EFFECT_STOP)
            return false;
    }
    return search->steps_left;
}

static bool find_path(struct search *search, struct path *path)
{
    search->waiting_count = search->target_count = 0;
    for (put_off(search, *path, path->pc); search->waiting_count;) {
        *path = search->waiting[--search->waiting_count];
        if (follow(search, path))
            return true;
    }
    return false;
}

static struct row row_of(enum row_kind kind, int64_t cfa_offset, int64_t fp_offset)
{
    if (cfa_offset < WORD || cfa_offset > LARGEST_FRAME_BYTES || fp_offset < INT16_MIN || fp_offset > 0)
        return (struct row){.kind = ROW_MISSING};
    return (struct row){kind, (uint32_t)cfa_offset, -WORD, (int16_t)fp_offset};
}

static struct path path_from(uintptr_t pc)
{
    return (struct path){.pc = pc, .sp.base = FROM_SP, .fp.base = FROM_FP};
}

static struct row row_by_return(struct search *search, uintptr_t pc, bool is_after_call)
{
    struct path path = path_from(pc);
    path.at_call.base = is_after_call ? FROM_SP : NOWHERE;
    if (!find_path(search, &path))
        return (struct row){.kind = ROW_MISSING};
    int64_t cfa = path.sp.offset + WORD;
    return row_of(path.sp.base == FROM_SP ? ROW_FROM_SP : ROW_FROM_FP, cfa,
                  path.popped_fp.base == path.sp.base ? path.popped_fp.offset - cfa : 0);
}

/* Given the five bytes before an address, whether padding or some function may end there. */
static bool may_follow_end(const uint8_t *before, uintptr_t address)
{
    bool is_padded = address % 16 == 0 && (before[4] == 0x00 || before[4] == 0x90 || before[4] == 0xcc);
    return is_padded || before[4] == 0xc3 || before[3] == 0xeb || before[0] == 0xe8 || before[0] == 0xe9;
}

static bool may_be_entry(struct memory_reader *code, uintptr_t address)
{
    const uint8_t *before = reader_at(code, address - CALL_BYTES, CALL_BYTES + INSTRUCTION_READ_BYTES);
    if (!before || !may_follow_end(before, address))
        return false;
    struct instruction first = instruction_decode(before + CALL_BYTES);
    return first.effect == EFFECT_PUSH_FP || (first.effect == EFFECT_MOVE_SP && first.amount < 0);
}

/* At a call, the stack is aligned. */
static struct row row_by_entry(struct search *search, uintptr_t pc)
{
    search->goal = pc;
    for (uintptr_t entry = pc - 1; pc - entry < ENTRY_SEARCH_BYTES && search->steps_left; entry--) {
        struct path path = path_from(entry);
        if (!may_be_entry(search->code, entry) || !find_path(search, &path))
            continue;
        int64_t fp_offset = path.pushed_fp.base == FROM_SP ? path.pushed_fp.offset - WORD : 0;
        if (path.sp.base == FROM_SP && (WORD - path.sp.offset) % 16 == 0)
            return row_of(ROW_FROM_SP, WORD - path.sp.offset, fp_offset);
        if (!path.sp.base && path.fp.base == FROM_SP)
            return row_of(ROW_FROM_FP, WORD - path.fp.offset, fp_offset);
    }
    return (struct row){.kind = ROW_MISSING};
}

/* The entries of a program and of a thread clear the frame pointer, as the ABI asks, and then make one call.
 */
static bool is_outermost(struct memory_reader *code, uintptr_t pc)
{
    enum {
        BYTES = 24
    };
    const uint8_t *start = reader_at(code, pc - BYTES, BYTES), *end = start ? start + BYTES : NULL;
    return start && (!memcmp(end - 6, "\x31\xed\x5f\x41\xff\xd1", 6) || /* pop %rdi; call *%r9 */
                     (!memcmp(end - 9, "\x48\x83\xe4\xf0\xe8", 5) &&    /* and $-16, %rsp; call */
                      memmem(start, BYTES, "\x31\xed", 2)));
}

struct row inference_find_row(struct memory_reader *code, uintptr_t pc, bool pc_is_exact)
{
    const uint8_t *last = MACHINE_RECORD_TOPS_FRAME ? reader_at(code, pc - 2, 2) : NULL;
    bool is_after_call = last && !pc_is_exact && memcmp(last, "\x0f\x05", 2) != 0;
    uintptr_t target;
    if (!last || (is_after_call && !machine_follows_call(code, pc, &target)))
        return (struct row){.kind = ROW_MISSING};
    if (is_after_call && is_outermost(code, pc))
        return (struct row){.kind = ROW_OUTERMOST};
    struct search search = {.code = code, .steps_left = MOST_STEPS};
    struct row row = row_by_return(&search, pc, is_after_call);
    return row.kind == ROW_MISSING && is_after_call ? row_by_entry(&search, pc) : row;
}

void inference_mark_entries(const uint8_t *code, size_t bytes, uintptr_t address, uint8_t *bits)
{
    for (size_t at = 0; MACHINE_RECORD_TOPS_FRAME && at + CALL_BYTES <= bytes; at++) {
        int32_t distance;
        if (code[at] != 0xe8)
            continue;
        memcpy(&distance, code + at + 1, sizeof distance);
        size_t target = at + CALL_BYTES + (size_t)distance;
        if (target >= CALL_BYTES && target < bytes &&
            ((address + target) % 16 == 0 || may_follow_end(code + target - CALL_BYTES, address + target)))
            setbit(bits, target);
    }
}
