#include "base/table.h"

#include "unit.h"

struct row {
    uint64_t key, value;
};

START_TEST(rows_are_found_after_growing_and_sorting)
{
    enum {
        ROWS = 5000
    };
    struct table table = TABLE_OF(struct row);
    ck_assert_uint_eq(table_find(&table, 0), TABLE_NONE);
    for (uint64_t i = 0; i < ROWS; i++) {
        ck_assert_uint_eq(table_add(&table, (ROWS - 1 - i) << 40), i);
        ((struct row *)table_row(&table, (uint32_t)i))->value = i;
    }

    table_sort(&table);
    for (uint64_t i = 0; i < ROWS; i++) {
        ck_assert_uint_eq(table_find(&table, i << 40), i);
        ck_assert_uint_eq(((struct row *)table_row(&table, (uint32_t)i))->value, ROWS - 1 - i);
        ck_assert_uint_eq(table_find(&table, (i << 40) + 1), TABLE_NONE);
    }
    table_deinit(&table);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("table");
    tcase_add_test(cases, rows_are_found_after_growing_and_sorting);
    Suite *suite = suite_create("table");
    suite_add_tcase(suite, cases);
    return suite;
}
