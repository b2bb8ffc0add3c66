#include "base/sizes.h"
#include "unit.h"

static const struct {
    const char *text;
    int64_t want; /* -1 for an error. */
} size_cases[] = {
    {"500M", 524288000},
    {"20g", 21474836480},
    {"1.5 GiB", 1610612736},
    {"20GB", 20000000000},
    {"2T", 2199023255552},
    {"20", -1},
    {"1,5G", -1},
    {"1.2.3G", -1},
    {"20Gs", -1},
    {"9000000T", -1},
    {"", -1},
};

START_TEST(parses_sizes)
{
    int64_t bytes;
    int64_t got = size_parse(size_cases[_i].text, &bytes, NULL) ? bytes : -1;
    ck_assert_msg(got == size_cases[_i].want, "%s: got %lld", size_cases[_i].text, (long long)got);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sizes");
    TCase *tests = tcase_create("sizes");
    tcase_add_loop_test(tests, parses_sizes, 0, CASE_COUNT(size_cases));
    suite_add_tcase(suite, tests);
    return suite;
}
