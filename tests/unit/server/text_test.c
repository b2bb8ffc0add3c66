#include "base/text.h"
#include "unit.h"

static const struct {
    const char *raw, *want;
} printable_cases[] = {
    {"", ""},
    {"plain \"text\" \\ <b>", "plain \"text\" \\ <b>"},
    {"größe 日本 🔥", "größe 日本 🔥"},
    {"\t\n\x1b[0m\x7f", "\\x09\\x0a\\x1b[0m\\x7f"},
    {"C1 \xc2\x9b", "C1 \\xc2\\x9b"},
    {"line \xe2\x80\xa8", "line \\xe2\\x80\\xa8"},
    {"latin \xe9!", "latin \\xe9!"},
    {"cut short \xe6\x97", "cut short \\xe6\\x97"},
    {"overlong \xc0\xaf", "overlong \\xc0\\xaf"},
    {"surrogate \xed\xa0\x80", "surrogate \\xed\\xa0\\x80"},
    {"too high \xf4\x90\x80\x80", "too high \\xf4\\x90\\x80\\x80"},
};

START_TEST(makes_text_printable_once)
{
    SCOPED_ARENA(arena);
    const char *printable = text_printable(&arena, printable_cases[_i].raw);
    ck_assert_str_eq(printable, printable_cases[_i].want);
    ck_assert_ptr_eq(text_printable(&arena, printable), printable);
}
END_TEST

START_TEST(folds_case_beyond_ascii)
{
    SCOPED_ARENA(arena);
    ck_assert_str_eq(text_fold_case(&arena, "GRÖßE"), text_fold_case(&arena, "grösse"));
    ck_assert_str_eq(text_fold_case(&arena, "Parse_2"), "parse_2");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("text");
    TCase *tests = tcase_create("text");
    tcase_add_loop_test(tests, makes_text_printable_once, 0, CASE_COUNT(printable_cases));
    tcase_add_test(tests, folds_case_beyond_ascii);
    suite_add_tcase(suite, tests);
    return suite;
}
