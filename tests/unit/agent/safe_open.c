#include "outside/safe_open.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "unit.h"

static char folder[] = "/tmp/emberline-test-XXXXXX";

static void shell(const char *script)
{
    char command[1024];
    snprintf(command, sizeof command, "cd %s && umask 022 && %s", folder, script);
    ck_assert_int_eq(system(command), 0); /* NOLINT(cert-env33-c) */
}

/* Each file holds one letter. */
static void make_tree(void)
{
    ck_assert_ptr_nonnull(mkdtemp(folder));
    shell("mkdir -p root/lib/deep root/closed && printf o >file && cd root && printf i >file && "
          "printf l >lib/file && printf c >closed/file && printf p >private && chmod 700 closed private && "
          "ln -s /file lib/absolute && ln -s ../../../file lib/climbing && ln -s lib/deep short && "
          "ln -s $PWD/../file outside && ln -s circle circle && mkfifo fifo");
}

static void remove_tree(void)
{
    shell("rm -r $PWD");
}

static const struct {
    const char *name, *path;
    enum access access;
    char want; /* or 0 */
} cases[] = {
    {"a plain path", "/lib/file", ACCESS_PUBLIC, 'l'},
    {"dots and doubled slashes", "//lib/./deep/../file", ACCESS_PUBLIC, 'l'},
    {"climbing above the root", "/../../file", ACCESS_PUBLIC, 'i'},
    {"an absolute link", "/lib/absolute", ACCESS_PUBLIC, 'i'},
    {"a link that climbs", "/lib/climbing", ACCESS_PUBLIC, 'i'},
    {"the parent of a link's target", "/short/../file", ACCESS_PUBLIC, 'l'},
    {"a link to outside", "/outside", ACCESS_OURS, 0},
    {"a circle of links", "/circle", ACCESS_OURS, 0},
    {"a FIFO", "/fifo", ACCESS_OURS, 0},
    {"a folder", "/lib", ACCESS_OURS, 0},
    {"below a file", "/file/file", ACCESS_OURS, 0},
    {"a private file of ours", "/private", ACCESS_OURS, 'p'},
    {"a private file, for anyone", "/private", ACCESS_PUBLIC, 0},
    {"a private folder of ours", "/closed/file", ACCESS_OURS, 'c'},
    {"a private folder, for anyone", "/closed/file", ACCESS_PUBLIC, 0},
};

START_TEST(a_path_stays_inside_the_root)
{
    int root = openat(open(folder, O_PATH), "root", O_PATH);
    int file = safe_open_in(root, cases[_i].path, cases[_i].access);
    char got = file < 0 ? 0 : '?';
    ck_assert(file < 0 || read(file, &got, 1) >= 0);
    ck_assert_msg(got == cases[_i].want, "%s: got %d", cases[_i].name, got);
}
END_TEST

static const char *const specials[] = {"/dev/zero", "/proc/self/environ", "/proc/cmdline",
                                       "/sys/devices/system/cpu/online"};

START_TEST(the_kernels_own_files_are_not_opened)
{
    ck_assert_msg(safe_open_in(open("/", O_PATH), specials[_i], ACCESS_OURS) < 0, "%s", specials[_i]);
}
END_TEST

Suite *test_suite(void)
{
    TCase *group = tcase_create("safe_open");
    tcase_add_unchecked_fixture(group, make_tree, remove_tree);
    tcase_add_loop_test(group, a_path_stays_inside_the_root, 0, CASE_COUNT(cases));
    tcase_add_loop_test(group, the_kernels_own_files_are_not_opened, 0, CASE_COUNT(specials));
    Suite *suite = suite_create("safe_open");
    suite_add_tcase(suite, group);
    return suite;
}
