#include "unwind/expression.h"

#include "unit.h"

#define CODE(bytes) bytes, sizeof(bytes) - 1
#define FAILS UINTPTR_MAX

static const uintptr_t memory[] = {11, 22, 33};

/* Register 1 points at `memory`, register 2 is 3, and the stack starts with 100. */
static const struct {
    const char *name, *code;
    size_t size;
    uintptr_t want;
} expressions[] = {
    {"what was there", CODE(""), 100},
    {"a register less one", CODE("\x72\x7f"), 2},
    {"a saved word", CODE("\x71\x08\x06"), 22},
    {"a word by index, as in OpenSSL", CODE("\x71\x68\x72\x02\x38\x1e\x22\x06\x23\x08"), 41},
    {"a test and a shift, as in a linker's stub", CODE("\x72\x08\x3f\x1a\x3b\x2a\x33\x24\x22"), 108},
    {"signed constants", CODE("\x09\xfe\x0b\x00\xff\x1c"), 254},
    {"a register that is not known", CODE("\x73\x00"), FAILS},
    {"memory that is not there", CODE("\x38\x06"), FAILS},
    {"too few operands", CODE("\x22"), FAILS},
    {"too many", CODE("\x12\x12\x12\x12\x12\x12\x12\x12"), FAILS},
    {"cut short", CODE("\x0c\x01\x02"), FAILS},
    {"a branch", CODE("\x2f\xfd\xff"), FAILS},
};

static uintptr_t evaluate(const void *code, size_t size)
{
    struct registers registers = {0};
    registers_set(&registers, 1, (uintptr_t)memory);
    registers_set(&registers, 2, 3);
    uint8_t window[8];
    struct memory_reader reader = {.window = window, .window_bytes = sizeof window},
                         code_view = {.end = UINTPTR_MAX};
    struct cursor cursor = {&code_view, (uintptr_t)code, (uintptr_t)code + size, false};
    uintptr_t result;
    return expression_evaluate(cursor, &registers, &reader, 100, &result) ? result : FAILS;
}

START_TEST(gives_the_value_or_fails)
{
    uintptr_t got = evaluate(expressions[_i].code, expressions[_i].size);
    ck_assert_msg(got == expressions[_i].want, "%s: got %lu", expressions[_i].name, got);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("expression");
    tcase_add_loop_test(cases, gives_the_value_or_fails, 0, CASE_COUNT(expressions));
    Suite *suite = suite_create("expression");
    suite_add_tcase(suite, cases);
    return suite;
}
