/* A hook is copied from a template, whose holes are then filled in. The plain one calls a sled's trampoline.
 * The others do the usual call's work themselves, as hooks.c would, and call the trampoline for any other.
 * They keep what they save below the stack pointer, which never moves, so a stub needs no unwind rules. */
#include "sources/patch/stub_machine.h"

#ifdef __x86_64__

#include <string.h>

#include "base/memory_reader.h"
#include "record/recorder.h"
#include "sources/patch/code_writer.h"
#include "sources/patch/machine.h"

enum {
    JUMP = 0xe9,
    MOVE_TO_EAX = 0xb8, /* has the length of a jump, and does no harm where one is switched off */
    SWITCH_AT = 5,
    RETURN = 0xc3,
};

/* A hole is four bytes that no instruction here has: one of these, and then HOLE_MARK. */
enum hole {
    HOLE_ACTIVE, /* the offset of this_thread.active */
    HOLE_PUSHED,
    HOLE_HASH,
    HOLE_NUMBER,
    HOLE_LOW_ID,
    HOLE_ID,         /* eight bytes, */
    HOLE_TRAMPOLINE, /* as is this */
    /* Jumps: to where the rare part takes back a hook that has begun, its saved registers, and only rax. */
    HOLE_END_HOOK,
    HOLE_RESTORE,
    HOLE_RESTORE_RAX,
    HOLE_DONE,
};

#define HOLE_MARK 0x5a7a6a00

struct template
{
    const uint8_t *start, *end;
};

enum {
    END_HOOK_BYTES = 7,
    RESTORE_BYTES = 10,
    RESTORE_FLAGS_BYTES = 3
};

/* Only to give the assembler the layouts. */
__attribute__((used)) static void define_templates(void)
{
#define FIELD(name, type, member) __asm__(".set " #name ", %c0" : : "i"(offsetof(type, member)))
#define CONSTANT(name) __asm__(".set " #name ", %c0" : : "i"(name))
    FIELD(HOOK_SP, struct recorder, hook_sp);
    FIELD(LIMIT, struct recorder, limit);
    FIELD(TOP, struct recorder, stack.top);
    FIELD(FLAT_PARENT, struct recorder, flat.parent);
    FIELD(TIMED_SP, struct recorder, flat.timed_sp);
    FIELD(FRAME_ID, struct frame, fast_id);
    FIELD(FRAME_SP, struct frame, sp);
    FIELD(FRAME_NODE, struct frame, node);
    FIELD(FRAME_CALL_SITE, struct frame, call_site);
    FIELD(NODE_ID, struct node, id);
    FIELD(NODE_CHILDREN, struct node, children);
    FIELD(NODE_MASK, struct node, child_mask);
    FIELD(NODE_GAP, struct node, min_gap_bytes);
    FIELD(NODE_GAP_STEPS, struct node, gap_steps);
    FIELD(NODE_COUNT, struct node, count);
    enum {
        FRAME_BYTES = sizeof(struct frame),
        MARK = HOLE_MARK,
        STEP_BITS = GAP_STEP_BITS
    };
    CONSTANT(FRAME_BYTES);
    CONSTANT(HOOK_IDLE);
    CONSTANT(MARK);
    CONSTANT(STEP_BITS);
    CONSTANT(HOLE_ACTIVE);
    CONSTANT(HOLE_PUSHED);
    CONSTANT(HOLE_HASH);
    CONSTANT(HOLE_NUMBER);
    CONSTANT(HOLE_LOW_ID);
    CONSTANT(HOLE_ID);
    CONSTANT(HOLE_TRAMPOLINE);
    CONSTANT(HOLE_END_HOOK);
    CONSTANT(HOLE_RESTORE);
    CONSTANT(HOLE_RESTORE_RAX);
    CONSTANT(HOLE_DONE);

    /* clang-format off */
    __asm__(
        ".pushsection .rodata\n"
        ".macro template name\n"
        "    .pushsection .data.rel.ro, \"aw\"; .p2align 3\n"
        "    .globl \\name; .hidden \\name; \\name: .quad .L\\name\\()_start, .L\\name\\()_end\n"
        "    .popsection\n"
        ".L\\name\\()_start:\n"
        ".endm\n"
        ".macro leave_if condition, hole; .byte 0x0f, 0x80 + \\condition; .long MARK + \\hole; .endm\n"
        ".set B, 2; .set AE, 3; .set E, 4; .set NE, 5\n"

        /* Leaves the recorder in rcx, and rsi free. So is rax, unless it holds the flags. */
        ".macro save flags\n"
        "    mov %rax, -8(%rsp)\n"
        "    mov $MARK + HOLE_RESTORE_RAX, %eax\n"
        "    .if \\flags; seto %al; lahf; .endif\n"
        "    mov %rcx, -16(%rsp); mov %rsi, -24(%rsp)\n"
        "    mov %fs:MARK + HOLE_ACTIVE, %rcx\n"
        "    test %rcx, %rcx; leave_if E, HOLE_RESTORE\n"
        ".endm\n"
        ".macro restore_all flags\n"
        "    mov -24(%rsp), %rsi; mov -16(%rsp), %rcx\n"
        "    .if \\flags; add $0x7f, %al; sahf; .endif\n"
        "    mov -8(%rsp), %rax\n"
        ".endm\n"
        ".macro begin_hook sp\n"
        "    cmpq $HOOK_IDLE, HOOK_SP(%rcx); leave_if NE, HOLE_RESTORE\n"
        "    mov \\sp, HOOK_SP(%rcx)\n"
        ".endm\n"
        ".macro end_hook; movq $HOOK_IDLE, HOOK_SP(%rcx); .endm\n"
        /* From the parent in rsi. */
        ".macro guess_child\n"
        "    mov $MARK + HOLE_HASH, %eax; and NODE_MASK(%rsi), %eax\n"
        "    mov NODE_CHILDREN(%rsi), %rsi; mov (%rsi, %rax, 8), %rsi\n"
        "    movabs $MARK + HOLE_ID, %rax; cmp %rax, NODE_ID(%rsi); leave_if NE, HOLE_END_HOOK\n"
        ".endm\n"
        ".macro count_unless_timed\n"
        "    movabs $1 << 48 | 1, %rax\n"
        "    add NODE_COUNT(%rsi), %rax; leave_if B, HOLE_END_HOOK\n"
        "    movabs $1 << 48 | 1, %rax; add %rax, NODE_COUNT(%rsi)\n"
        ".endm\n"

        "template stub_flat_entry\n"
        "    save 0\n"
        "    lea MARK + HOLE_PUSHED(%rsp), %rax\n"
        "    cmp TIMED_SP(%rcx), %rax; leave_if AE, HOLE_RESTORE\n"
        "    begin_hook %rax\n"
        "    mov FLAT_PARENT(%rcx), %rsi\n"
        "    guess_child\n"
        "    count_unless_timed\n"
        "    end_hook; restore_all 0\n"
        ".Lstub_flat_entry_end:\n"

        "template stub_flat_exit\n"
        "    save 1\n"
        "    cmp TIMED_SP(%rcx), %rsp; leave_if AE, HOLE_RESTORE\n"
        "    restore_all 1\n"
        ".Lstub_flat_exit_end:\n"

        "template stub_paths_entry\n"
        "    save 0\n"
        "    lea MARK + HOLE_PUSHED(%rsp), %rax\n"
        "    begin_hook %rax\n"
        "    mov TOP(%rcx), %rsi; cmp LIMIT(%rcx), %rsi; leave_if AE, HOLE_END_HOOK\n"
        "    mov %rax, FRAME_BYTES + FRAME_SP(%rsi)\n"
        "    mov (%rax), %rax; mov %rax, FRAME_BYTES + FRAME_CALL_SITE(%rsi)\n"
        "    movabs $MARK + HOLE_ID, %rax; mov %rax, FRAME_BYTES + FRAME_ID(%rsi)\n"
        "    mov FRAME_NODE(%rsi), %rsi\n"
        "    guess_child\n"
        /* As node_knows_gap, for gaps of under 2 GiB. */
        "    mov TOP(%rcx), %rax; mov FRAME_SP(%rax), %rax; sub HOOK_SP(%rcx), %rax\n"
        "    cmp $0x7fffffff, %rax; leave_if AE, HOLE_END_HOOK\n"
        "    sub NODE_GAP(%rsi), %eax; cmp $1 << 16 << STEP_BITS, %eax; leave_if AE, HOLE_END_HOOK\n"
        "    shr $STEP_BITS, %eax; cmp NODE_GAP_STEPS(%rsi), %ax; leave_if AE, HOLE_END_HOOK\n"
        "    count_unless_timed\n"
        "    mov TOP(%rcx), %rax; add $FRAME_BYTES, %rax; mov %rsi, FRAME_NODE(%rax); mov %rax, TOP(%rcx)\n"
        "    end_hook; restore_all 0\n"
        ".Lstub_paths_entry_end:\n"

        /* Two functions that had one stack pointer are told apart well enough by half an address. */
        "template stub_paths_exit\n"
        "    save 1\n"
        "    begin_hook %rsp\n"
        "    mov TOP(%rcx), %rsi\n"
        "    cmpl $MARK + HOLE_LOW_ID, FRAME_ID(%rsi); leave_if NE, HOLE_END_HOOK\n"
        "    cmp %rsp, FRAME_SP(%rsi); leave_if NE, HOLE_END_HOOK\n"
        "    sub $FRAME_BYTES, %rsi; mov %rsi, TOP(%rcx)\n"
        "    end_hook; restore_all 1\n"
        ".Lstub_paths_exit_end:\n"

        /* A trampoline finds the number 2 bytes after where it returns to. */
        ".macro call_trampoline\n"
        "    call *1f(%rip); jmp 2f\n"
        "    .long MARK + HOLE_NUMBER\n"
        "1:  .quad MARK + HOLE_TRAMPOLINE\n"
        "2:\n"
        ".endm\n"

        "template stub_plain; call_trampoline; .Lstub_plain_end:\n"

        ".macro rare_part name, flags\n"
        "template \\name\n"
        "    end_hook; restore_all \\flags; call_trampoline\n"
        "    .byte 0xe9; .long MARK + HOLE_DONE\n"
        ".L\\name\\()_end:\n"
        ".endm\n"
        "rare_part stub_rare_entry, 0; rare_part stub_rare_exit, 1\n"
        ".popsection\n");
    /* clang-format on */
}

extern const struct template stub_plain, stub_rare_entry, stub_rare_exit, stub_flat_entry, stub_flat_exit,
    stub_paths_entry, stub_paths_exit;

static void put(uint8_t *at, uint64_t value, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        at[i] = (uint8_t)(value >> 8 * i);
}

void stub_link(uint8_t *at, const uint8_t *end, uintptr_t target)
{
    put(at, target - (uintptr_t)end, sizeof(int32_t));
}

/* A jump to the rare part is left as it is while that has no address. */
static void fill_hole(uint8_t *at, enum hole hole, const struct stub_hook *hook, const uint8_t *rare)
{
    const struct counted_function *function = hook->function;
    uintptr_t pc = function->inline_level == LEVEL_FLAT ? function->flat.key : sled_pc_of(function->flat.id);
    const uint64_t values[] = {
        [HOLE_ACTIVE] = (uintptr_t)&this_thread.active - (uintptr_t)__builtin_thread_pointer(),
        [HOLE_PUSHED] = function->pushed_words * sizeof(uintptr_t),
        [HOLE_HASH] = node_hash(pc),
        [HOLE_NUMBER] = hook->number,
        [HOLE_LOW_ID] = function->flat.id,
        [HOLE_ID] = function->flat.id,
        [HOLE_TRAMPOLINE] = sled_trampoline(hook->is_exit ? SLED_EXIT : SLED_ENTRY),
        [HOLE_END_HOOK] = (uintptr_t)rare,
        [HOLE_RESTORE] = (uintptr_t)rare + END_HOOK_BYTES,
        [HOLE_RESTORE_RAX] =
            (uintptr_t)rare + END_HOOK_BYTES + RESTORE_BYTES + (hook->is_exit ? RESTORE_FLAGS_BYTES : 0),
        [HOLE_DONE] = (uintptr_t)hook->end,
    };
    if (hole >= HOLE_END_HOOK)
        stub_link(at, at + sizeof(int32_t), values[hole]);
    else
        put(at, values[hole], hole >= HOLE_ID ? sizeof(uint64_t) : sizeof(uint32_t));
}

static uint8_t *write_template(uint8_t *at, struct template template, const struct stub_hook *hook,
                               const uint8_t *rare)
{
    size_t bytes = (size_t)(template.end - template.start);
    for (size_t i = 0; i < bytes; i++)
        at[i] = template.start[i];
    for (size_t i = 0; i + sizeof(uint32_t) <= bytes; i++) {
        uint32_t word;
        memcpy(&word, template.start + i, sizeof word);
        if (word - HOLE_MARK <= HOLE_DONE)
            fill_hole(at + i, word - HOLE_MARK, hook, rare);
    }
    return at + bytes;
}

static struct template template_of(const struct stub_hook *hook)
{
    switch (hook->function->inline_level) {
    case LEVEL_FLAT:
        return hook->is_exit ? stub_flat_exit : stub_flat_entry;
    case LEVEL_PATHS:
        return hook->is_exit ? stub_paths_exit : stub_paths_entry;
    default:
        return stub_plain;
    }
}

uint8_t *stub_write_hook(uint8_t *at, struct stub_hook *hook)
{
    hook->start = at;
    return hook->end = write_template(at, template_of(hook), hook, NULL);
}

uint8_t *stub_write_rare_part(uint8_t *at, const struct stub_hook *hook)
{
    if (!hook->function->inline_level)
        return at;
    /* Again, now that it is known where its jumps lead. */
    write_template(hook->start, template_of(hook), hook, at);
    return write_template(at, hook->is_exit ? stub_rare_exit : stub_rare_entry, hook, at);
}

bool stub_set_inline(uint8_t *hook, bool uses_it)
{
    const uint8_t opcode = uses_it ? MOVE_TO_EAX : JUMP;
    if (hook[SWITCH_AT] != opcode && code_open_own(hook + SWITCH_AT, 1))
        code_replace(hook + SWITCH_AT, &opcode, 1);
    return hook[SWITCH_AT] == opcode;
}

void stub_undo_hook(struct registers *registers, size_t offset)
{
    (void)registers, (void)offset;
}

bool stub_encode_jump(uint8_t code[JUMP_BYTES], uintptr_t address, uintptr_t target)
{
    intptr_t distance = (intptr_t)(target - (address + JUMP_BYTES));
    code[0] = JUMP;
    put(code + 1, (uint64_t)distance, sizeof(int32_t));
    return distance == (int32_t)distance;
}

/* Other code may be mapped for execution alone. */
uintptr_t stub_jump_target(uintptr_t pc)
{
    uint8_t copy[JUMP_BYTES] = {0};
    const uint8_t *code = images_find_segment(pc) ? (const uint8_t *)pc : copy;
    if ((code == copy && !memory_copy(copy, pc, sizeof copy)) || *code != JUMP)
        return 0;
    int32_t distance;
    memcpy(&distance, code + 1, sizeof distance);
    return pc + JUMP_BYTES + (uintptr_t)distance;
}

bool stub_plan_empty_function(const uint8_t *function, uintptr_t image_start, struct plan_point *point)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    const uint8_t *code = function + (memcmp(function, endbr64, sizeof endbr64) ? 0 : sizeof endbr64);
    *point = (struct plan_point){.offset = (uint32_t)((uintptr_t)code - image_start),
                                 .room_bytes = JUMP_BYTES,
                                 .exit_hook_at = PLAN_NO_HOOK,
                                 .code_bytes = 1,
                                 .code = {RETURN}};
    memcpy(point->original, code, JUMP_BYTES);
    /* A long nop or int3 after it is padding, up to the next multiple of 16. */
    bool is_padded = (code[1] == 0x66 && (code[2] == 0x66 || code[2] == 0x2e)) || code[1] == 0xcc;
    return (uintptr_t)function % 16 == 0 && code[0] == RETURN && is_padded;
}

#endif
