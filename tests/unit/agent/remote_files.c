#include "outside/remote_files.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "unit.h"

enum {
    FILE_BYTES = 40000
};

static const struct {
    const char *name;
    uint64_t offset;
    size_t bytes;
    bool is_read;
} cases[] = {
    {"inside a block", 5, 100, true},
    {"across three blocks", 16000, 17000, true},
    {"up to the end", FILE_BYTES - 10, 10, true},
    {"past the end", FILE_BYTES - 10, 11, false},
    {"at no possible offset", UINT64_MAX - 3, 8, false},
};

START_TEST(reads_as_pread_does)
{
    static uint8_t content[FILE_BYTES], got[FILE_BYTES];
    for (uint64_t i = 0, seed = 1; i < FILE_BYTES; i++)
        content[i] = (uint8_t)random_next(&seed);
    struct elf_source source = {.file = memfd_create("test", 0)};
    ck_assert_int_eq(write(source.file, content, FILE_BYTES), FILE_BYTES);
    ck_assert(!remote_files_include(source.file));
    bool is_read = remote_files_read(source, got, cases[_i].bytes, cases[_i].offset);
    ck_assert_msg(is_read == cases[_i].is_read, "%s", cases[_i].name);
    ck_assert_msg(!is_read || !memcmp(got, content + cases[_i].offset, cases[_i].bytes), "%s",
                  cases[_i].name);
    remote_files_forget();
}
END_TEST

Suite *test_suite(void)
{
    TCase *group = tcase_create("remote_files");
    tcase_add_loop_test(group, reads_as_pread_does, 0, CASE_COUNT(cases));
    Suite *suite = suite_create("remote_files");
    suite_add_tcase(suite, group);
    return suite;
}
