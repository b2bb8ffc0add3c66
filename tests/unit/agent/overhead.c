#include "report/overhead.h"

#include "unit.h"

static const struct {
    const char *symbol, *name;
} symbols[] = {
    {"next_token", "next_token"},
    {"next_token.part.0", "next_token"},
    {"_Z4peekPKc", "peek"},
    {"_ZL4peekv", "peek"},
    {"_ZNK4shop9PriceList5priceEi", "price"},
    {"_ZN4shop4RingIiE4pushEi", "Ring"},
    {"_ZN12_GLOBAL__N_14hashEm", "hash"},
    {"_ZplRK3VecS1_", NULL},
    {"_Z99short", NULL},
};

START_TEST(symbols_give_the_name_that_gcc_matches)
{
    char name[64];
    bool has_name = overhead_plain_name(symbols[_i].symbol, name, sizeof name);
    ck_assert_pstr_eq(has_name ? name : NULL, symbols[_i].name);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("overhead");
    tcase_add_loop_test(cases, symbols_give_the_name_that_gcc_matches, 0, CASE_COUNT(symbols));
    Suite *suite = suite_create("overhead");
    suite_add_tcase(suite, cases);
    return suite;
}
