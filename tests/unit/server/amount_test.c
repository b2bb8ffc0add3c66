#include "base/amount.h"
#include "base/arena.h"
#include "unit.h"

static const struct {
    const char *text;
    const char *want; /* NULL if it is not a number. */
    bool rounded;
} parse_cases[] = {
    {"0", "0", false},
    {"007", "7", false},
    {"31.230", "31.23", false},
    {".5", "0.5", false},
    {"5.", "5", false},
    {"1.5E+3", "1500", false},
    {"25e-9", "0.000000025", false},
    {"18446744073709551615.000000001", "18446744073709551615.000000001", false},
    {"1.0000000000000", "1", false},
    {"0.0000000014", "0.000000001", true},
    {"0.9999999995", "1", true},
    {"5e-10", "0.000000001", true},
    {"9e-11", "0", true},
    {"0e99999999999999999999", "0", false},
    {"1e99999999999999999999", "10000000000000000000000000000", false},
    {"", NULL, false},
    {".", NULL, false},
    {"e5", NULL, false},
    {"1e", NULL, false},
    {"1e+", NULL, false},
    {"-1", NULL, false},
    {"1.2.3", NULL, false},
    {"1,5", NULL, false},
    {"0x10", NULL, false},
};

START_TEST(parses_exactly)
{
    SCOPED_ARENA(arena);
    const char *text = parse_cases[_i].text;
    amount value;
    bool rounded = false;
    GString *out = arena_string(&arena);
    bool parsed = amount_parse(text, strlen(text), &value, &rounded);
    if (parsed)
        amount_append(out, value, AMOUNT_MAX_DECIMALS);
    ck_assert_pstr_eq(parsed ? out->str : NULL, parse_cases[_i].want);
    ck_assert_msg(rounded == parse_cases[_i].rounded, "%s: rounded is %d", text, rounded);
}
END_TEST

#define AMOUNT_MAX ((amount)(~(unsigned __int128)0 >> 1))

static const struct {
    amount value;
    const char *want;
    unsigned decimals;
} append_cases[] = {
    {100, "100", 0},
    {100, "0.1", 3},
    {-5, "-0.05", 2},
    {(amount)1 << 64, "18446744073709551616", 0},
    {AMOUNT_MAX, "170141183460469231731687303715884105727", 0},
    {-AMOUNT_MAX - 1, "-170141183460469231731687303715.884105728", 9},
};

START_TEST(appends_all_128_bits)
{
    SCOPED_ARENA(arena);
    GString *out = arena_string(&arena);
    amount_append(out, append_cases[_i].value, append_cases[_i].decimals);
    ck_assert_str_eq(out->str, append_cases[_i].want);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("amount");
    TCase *tests = tcase_create("amount");
    tcase_add_loop_test(tests, parses_exactly, 0, CASE_COUNT(parse_cases));
    tcase_add_loop_test(tests, appends_all_128_bits, 0, CASE_COUNT(append_cases));
    suite_add_tcase(suite, tests);
    return suite;
}
