#include "outside/attach/target.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "unit.h"

static int open_memfd(void)
{
    return memfd_create("test", 0);
}

static int open_deleted_file(void)
{
    return dup(fileno(tmpfile()));
}

static int open_device(void)
{
    return open("/dev/null", O_RDONLY);
}

static int open_pipe(void)
{
    int ends[2];
    return pipe(ends) == 0 ? ends[0] : -1;
}

static const struct {
    const char *name;
    int (*open)(void);
    bool is_opened;
} files[] = {
    {"a memfd", open_memfd, true},
    {"an empty file with no name", open_deleted_file, false},
    {"a device", open_device, false},
    {"a pipe", open_pipe, false},
};

START_TEST(only_a_memfd_is_opened_for_writing)
{
    struct target target;
    int theirs = files[_i].open();
    ck_assert(theirs >= 0 && target_open(&target, getpid()));
    int ours = target_open_memfd(&target, getpid(), theirs);
    ck_assert_msg((ours >= 0) == files[_i].is_opened, "%s: got %d", files[_i].name, ours);
    target_close(&target);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("target");
    TCase *all = tcase_create("all");
    tcase_add_loop_test(all, only_a_memfd_is_opened_for_writing, 0, CASE_COUNT(files));
    suite_add_tcase(suite, all);
    return suite;
}
