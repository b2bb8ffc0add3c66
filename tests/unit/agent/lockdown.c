#include "outside/lockdown.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/kernel.h"
#include "unit.h"

static long reads_the_file(int file)
{
    return KERNEL(pread64, file, &(char){0}, 1, 0);
}

static long writes_the_file(int file)
{
    return KERNEL(write, file, "x", 1);
}

static long maps_the_file(int file)
{
    return KERNEL(mmap, NULL, 1, PROT_WRITE, MAP_SHARED, file);
}

static long allocates(int file)
{
    (void)file;
    return KERNEL(mmap, NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

static long opens_another(int file)
{
    (void)file;
    return KERNEL(openat, AT_FDCWD, "/", O_PATH);
}

static long makes_a_socket(int file)
{
    (void)file;
    return KERNEL(socket, AF_UNIX, SOCK_STREAM);
}

static long sends_on_the_file(int file)
{
    return KERNEL(sendto, file, "x", 1);
}

static const struct {
    const char *name;
    long (*act)(int file);
    bool is_refused;
} cases[] = {
    {"reading a file", reads_the_file, false},
    {"allocating", allocates, false},
    {"writing a file", writes_the_file, true},
    {"mapping a file", maps_the_file, true},
    {"opening a file", opens_another, true},
    {"making a socket", makes_a_socket, true},
    {"sending but on standard input", sends_on_the_file, true},
};

START_TEST(little_is_allowed)
{
    int file = memfd_create("test", 0), status;
    if (fork() == 0)
        KERNEL(exit_group, lockdown_enter() ? cases[_i].act(file) == -EPERM : 2);
    ck_assert_int_gt(wait(&status), 0);
    ck_assert_msg(status == cases[_i].is_refused << 8, "%s: status %d", cases[_i].name, status);
}
END_TEST

Suite *test_suite(void)
{
    TCase *group = tcase_create("lockdown");
    bool has_seccomp = prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) != 0 && errno == EFAULT;
    tcase_add_loop_test(group, little_is_allowed, 0, has_seccomp ? CASE_COUNT(cases) : 2);
    Suite *suite = suite_create("lockdown");
    suite_add_tcase(suite, group);
    return suite;
}
