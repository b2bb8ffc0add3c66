#include "query/deploys/version.h"
#include "unit.h"

static const struct {
    const char *a, *b;
    int want;
} order_cases[] = {
    {"1.10", "1.9", 1},        {"v2.0", "1.99.3", 1},
    {"1.4.1", "1.4", 1},       {"1.4.0", "1.4", 0},
    {"1041", "998", 1},        {"2.0-rc1", "1.9", 1},
    {"2.0-rc1", "2.0", 0},     {"2027.01.02", "2026.12.31", 1},
    {"9f3c2aa", "1b07e4d", 0}, {"9031245", "1200034", 0},
    {"canary", "1.0", 0},      {"v", "1.", 0},
};

START_TEST(orders_numbers_and_nothing_else)
{
    ck_assert_int_eq(version_compare(order_cases[_i].a, order_cases[_i].b), order_cases[_i].want);
    ck_assert_int_eq(version_compare(order_cases[_i].b, order_cases[_i].a), -order_cases[_i].want);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("version");
    TCase *tests = tcase_create("version");
    tcase_add_loop_test(tests, orders_numbers_and_nothing_else, 0, CASE_COUNT(order_cases));
    suite_add_tcase(suite, tests);
    return suite;
}
