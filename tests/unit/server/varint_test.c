#include "base/varint.h"
#include "unit.h"

START_TEST(signed_numbers_survive_at_every_width)
{
    for (int bits = 0; bits < 127; bits++) {
        amount power = (amount)1 << bits;
        const amount values[] = {power, power - 1, -power, -power - power};
        for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
            uint8_t bytes[AMOUNT_MAX_BYTES];
            struct cursor cursor = cursor_over(bytes, put_signed(bytes, values[i]) - bytes);
            ck_assert_msg(cursor_signed(&cursor) == values[i], "case %zu of 2^%d", i, bits);
            ck_assert(!cursor.damaged && cursor_size(cursor) == 0);
        }
    }
}
END_TEST

#define NINE "\xff\xff\xff\xff\xff\xff\xff\xff\xff"

static const struct {
    const char *name, *bytes;
    size_t count;
    bool want;
} column_cases[] = {
    {"empty", "", 0, true},
    {"protobuf's own example, 150", "\x96\x01", 1, true},
    {"one too few", "\x01\x96\x01", 3, false},
    {"one too many", "\x01\x96\x01", 1, false},
    {"cut short", "\x01\x96", 1, false},
    {"2^64 - 1", NINE "\x01", 1, true},
    {"wider than 64 bits", NINE "\x02", 1, false},
    {"wider than 128 bits", NINE NINE NINE "\x01", 1, false},
};

/* At every alignment, since the check works on whole words. */
START_TEST(checks_columns)
{
    for (size_t padding = 0; padding <= 16; padding++) {
        char bytes[64];
        memset(bytes, 1, padding);
        size_t size = stpcpy(bytes + padding, column_cases[_i].bytes) - bytes;
        bool holds = cursor_holds_varints(cursor_over(bytes, size), padding + column_cases[_i].count);
        ck_assert_msg(holds == column_cases[_i].want, "%s, after %zu bytes", column_cases[_i].name, padding);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("varint");
    TCase *tests = tcase_create("varint");
    tcase_add_test(tests, signed_numbers_survive_at_every_width);
    tcase_add_loop_test(tests, checks_columns, 0, CASE_COUNT(column_cases));
    suite_add_tcase(suite, tests);
    return suite;
}
