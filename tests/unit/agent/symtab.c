#include "report/symtab.h"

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
    char *names[3] = {0};
    struct symtab_query queries[] = {
        {.address = address_in_file((void *)test_suite) + 2, .name = &names[0]},
        {.address = address_in_file((void *)long_named), .name = &names[1]},
        {.address = 1, .name = &names[2]},
    };
    symtab_lookup(open("/proc/self/exe", O_RDONLY), queries, ARRAY_LEN(queries));
    ck_assert_pstr_eq(names[0], "test_suite");
    ck_assert_pstr_eq(names[1], LONG_NAME);
    ck_assert_ptr_null(names[2]);
    free(names[0]);
    free(names[1]);
}
END_TEST

START_TEST(a_file_cut_short_gives_no_names)
{
    int cut = memfd_create("cut", 0);
    ck_assert_int_eq(sendfile(cut, open("/proc/self/exe", O_RDONLY), NULL, 1U << _i), 1U << _i);
    char *name = NULL;
    symtab_lookup(cut, &(struct symtab_query){.address = address_in_file((void *)test_suite), .name = &name},
                  1);
    ck_assert_ptr_null(name);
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
