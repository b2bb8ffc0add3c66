#include "outside/name_cache.h"

#include <string.h>

#include "unit.h"

START_TEST(known_addresses_are_answered_and_moved_to_the_end)
{
    const struct symtab_query known[] = {{.address = 11, .function = 10, .name = "f"},
                                         {.address = 12, .function = 10, .name = "f"},
                                         {.address = 30}};
    name_cache_add(1, known, ARRAY_LEN(known));
    struct symtab_query queries[] = {{.address = 12}, {.address = 30}, {.address = 13}, {.address = 11}};
    ck_assert_uint_eq(name_cache_answer(2, queries, ARRAY_LEN(queries)), ARRAY_LEN(queries));
    ck_assert_uint_eq(name_cache_answer(1, queries, ARRAY_LEN(queries)), 1);
    ck_assert(queries[0].address == 13 && !queries[0].name);
    ck_assert(queries[1].address == 11 && queries[1].function == 10);
    ck_assert_str_eq(queries[1].name, "f");
    ck_assert_ptr_eq(queries[2].name, queries[1].name);
    ck_assert(queries[3].address == 30 && !queries[3].name);
    symtab_forget_names(queries, ARRAY_LEN(queries));
}
END_TEST

START_TEST(a_full_cache_starts_afresh)
{
    static char name[SYMTAB_MOST_NAME_BYTES];
    memset(name, 'a', sizeof name - 1);
    for (uint64_t address = 1; address <= 100; address++)
        name_cache_add(3, &(struct symtab_query){.address = address, .function = address, .name = name}, 1);
    struct symtab_query queries[] = {{.address = 1}, {.address = 100}};
    ck_assert_uint_eq(name_cache_answer(3, queries, ARRAY_LEN(queries)), 1);
    ck_assert_uint_eq(queries[0].address, 1);
    symtab_forget_names(queries, ARRAY_LEN(queries));
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("name_cache");
    tcase_add_test(cases, known_addresses_are_answered_and_moved_to_the_end);
    tcase_add_test(cases, a_full_cache_starts_afresh);
    Suite *suite = suite_create("name_cache");
    suite_add_tcase(suite, cases);
    return suite;
}
