/* The oracle is the C library's own unwind rules. */
#include "unwind/inference.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "unit.h"
#include "unwind/instruction.h"

#define CODE(bytes) bytes, sizeof(bytes) - 1

static const struct {
    const char *name, *code;
    unsigned length;
    enum effect effect;
    int32_t amount;
} instructions[] = {
    {"sub $0x2078, %rsp", CODE("\x48\x81\xec\x78\x20\0\0"), EFFECT_MOVE_SP, -0x2078},
    {"sub $-128, %rsp", CODE("\x48\x83\xec\x80"), EFFECT_MOVE_SP, 128},
    {"sub $8, %r12", CODE("\x49\x83\xec\x08"), EFFECT_NONE, 0},
    {"and $-16, %rsp", CODE("\x48\x83\xe4\xf0"), EFFECT_LOSE_SP, 0},
    {"lea -0x28(%rbp), %rsp", CODE("\x48\x8d\x65\xd8"), EFFECT_SP_FROM_FP, -0x28},
    {"pop %r13", CODE("\x41\x5d"), EFFECT_MOVE_SP, 8},
    {"movabs", CODE("\x48\xb8\1\2\3\4\5\6\7\x08"), EFFECT_NONE, 0},
    {"testw $1, 8(%rsp)", CODE("\x66\xf7\x44\x24\x08\1\0"), EFFECT_NONE, 0},
    {"vpalignr", CODE("\xc4\xe3\x75\x0f\xc2\x04"), EFFECT_NONE, 0},
    {"vmovdqu64 0x40(%rsi), %zmm0", CODE("\x62\xf1\xfe\x48\x6f\x46\x01"), EFFECT_NONE, 0},
    {"jne, far and back", CODE("\x0f\x85\xf0\xff\xff\xff"), EFFECT_BRANCH, -16},
    {"notrack jmp *%rax", CODE("\x3e\xff\xe0"), EFFECT_JUMP_BY_POINTER, 0},
};

START_TEST(decodes_an_instruction)
{
    uint8_t bytes[INSTRUCTION_READ_BYTES] = {0};
    memcpy(bytes, instructions[_i].code, instructions[_i].length);
    struct instruction got = instruction_decode(bytes);
    ck_assert_msg(got.length == instructions[_i].length && got.effect == instructions[_i].effect &&
                      (!instructions[_i].amount || got.amount == instructions[_i].amount),
                  "%s: got effect %d by %d in %u bytes", instructions[_i].name, got.effect, got.amount,
                  got.length);
}
END_TEST

struct tally {
    unsigned right, wrong, missing;
};

/* Where the two find the frame by different registers, both may be right. */
static void compare(struct cfi *cfi, uintptr_t pc, bool pc_is_exact, struct tally *tally)
{
    struct row want = cfi_find_rules(cfi, pc - !pc_is_exact) ? row_from_rules(cfi) : (struct row){0};
    if (want.kind != ROW_FROM_SP && want.kind != ROW_FROM_FP)
        return;
    struct row got = inference_find_row(cfi->reader, pc, pc_is_exact);
    tally->missing += got.kind == ROW_MISSING;
    if (got.kind != ROW_MISSING)
        ++*(got.kind != want.kind || got.cfa_offset == want.cfa_offset ? &tally->right : &tally->wrong);
}

START_TEST(agrees_with_the_rules_of_the_c_library)
{
    struct dl_find_object libc;
    uintptr_t start = (uintptr_t)dlsym(RTLD_NEXT, "a64l");
    ck_assert_int_eq(_dl_find_object((void *)start, &libc), 0);
    struct memory_reader reader = {.start = (uintptr_t)libc.dlfo_map_start,
                                   .end = (uintptr_t)libc.dlfo_map_end};
    struct cfi cfi = {.reader = &reader, .index = (uintptr_t)libc.dlfo_eh_frame};
    struct tally tallies[2] = {0};
    for (uintptr_t pc = start; pc < start + 300 * KIB;) {
        const uint8_t *bytes = (const uint8_t *)pc;
        struct instruction instruction = instruction_decode(bytes);
        bool is_padding =
            memmem(bytes, instruction.length, "\x0f\x1f", 2) || bytes[instruction.length - 1] == 0x90;
        if (!is_padding)
            compare(&cfi, pc, true, &tallies[0]);
        pc += instruction.length;
        if (instruction.effect == EFFECT_CALL)
            compare(&cfi, pc, false, &tallies[1]);
    }
    for (const struct tally *tally = tallies; tally < tallies + ARRAY_LEN(tallies); tally++)
        ck_assert_msg(tally->wrong < tally->right / 50 && tally->missing < tally->right / 5,
                      "%u right, %u wrong, %u missing", tally->right, tally->wrong, tally->missing);
}
END_TEST

START_TEST(survives_any_bytes)
{
    static uint8_t noise[64 * KIB];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (uint8_t)random_next(&seed);
    uint8_t window[64];
    struct memory_reader reader = {(uintptr_t)noise, (uintptr_t)noise + sizeof noise, .window = window};
    for (size_t i = 0; i < sizeof noise; i += 7) {
        struct row row = inference_find_row(&reader, (uintptr_t)noise + i, i % 2);
        ck_assert(row.kind == ROW_MISSING || row.cfa_offset >= sizeof(uintptr_t));
    }
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("inference");
    tcase_add_loop_test(cases, decodes_an_instruction, 0, CASE_COUNT(instructions));
    if (MACHINE_RECORD_TOPS_FRAME)
        tcase_add_test(cases, agrees_with_the_rules_of_the_c_library);
    tcase_add_test(cases, survives_any_bytes);
    Suite *suite = suite_create("inference");
    suite_add_tcase(suite, cases);
    return suite;
}
