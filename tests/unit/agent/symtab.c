#include "elf/symtab.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "unit.h"

#define TIMES_4(text) text text text text
#define LONG_NAME TIMES_4(TIMES_4(TIMES_4("a_very_long_name_")))

static int long_named(int x) __asm__(LONG_NAME);

static int long_named(int x)
{
    return x * 3;
}

static uint64_t address_in_file(void *function)
{
    struct dl_find_object program;
    ck_assert_int_eq(_dl_find_object(function, &program), 0);
    return (uintptr_t)function - program.dlfo_link_map->l_addr;
}

START_TEST(finds_this_programs_own_functions)
{
    uint64_t suite = address_in_file((void *)test_suite), named = address_in_file((void *)long_named);
    struct symtab_query queries[] = {
        {.address = suite + 2}, {.address = named}, {.address = 1}, {.address = suite}};
    ck_assert(symtab_lookup((struct elf_source){.file = open("/proc/self/exe", O_RDONLY)}, queries,
                            ARRAY_LEN(queries)));

    struct symtab_query *in_suite = &queries[suite < named ? 1 : 2],
                        *in_named = &queries[suite < named ? 3 : 1];
    ck_assert_ptr_null(queries[0].name);
    ck_assert_pstr_eq(in_named->name, LONG_NAME);
    ck_assert_pstr_eq(in_suite[0].name, "test_suite");
    ck_assert_ptr_eq(in_suite[1].name, in_suite[0].name);
    ck_assert_uint_eq(in_suite[1].function, suite);
    free(in_named->name);
    free(in_suite->name);
}
END_TEST

START_TEST(a_file_cut_short_gives_no_names)
{
    int cut = memfd_create("cut", 0);
    ck_assert_int_eq(sendfile(cut, open("/proc/self/exe", O_RDONLY), NULL, 1U << _i), 1U << _i);
    struct symtab_query query = {.address = address_in_file((void *)test_suite)};
    ck_assert(!symtab_lookup((struct elf_source){.file = cut}, &query, 1));
    ck_assert_ptr_null(query.name);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("symtab");
    tcase_add_test(cases, finds_this_programs_own_functions);
    tcase_add_loop_test(cases, a_file_cut_short_gives_no_names, 0, 15);
    Suite *suite = suite_create("symtab");
    suite_add_tcase(suite, cases);
    return suite;
}
