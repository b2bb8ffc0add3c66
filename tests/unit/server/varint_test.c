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

/* Short numbers take another way at the end of the bytes than before it. */
START_TEST(lists_survive_at_every_width)
{
    for (int bits = 0; bits < 64; bits++) {
        uint64_t power = (uint64_t)1 << bits, values[] = {power, power - 1, power | 0x55, power - 1, power},
                 got[5];
        uint8_t bytes[5 * VARINT_MAX_BYTES], *end = bytes;
        for (size_t i = 0; i < 5; i++)
            end = put_varint(end, values[i]);
        struct cursor cursor = cursor_over(bytes, end - bytes);
        ck_assert_uint_eq(cursor_varints(&cursor, got, 2), 2);
        ck_assert_uint_eq(cursor_varints(&cursor, got + 2, 9), 3);
        ck_assert(!cursor.damaged);
        ck_assert_mem_eq(got, values, sizeof values);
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
    tcase_add_test(tests, lists_survive_at_every_width);
    tcase_add_loop_test(tests, checks_columns, 0, CASE_COUNT(column_cases));
    suite_add_tcase(suite, tests);
    return suite;
}
