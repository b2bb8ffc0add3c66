/* Things that real services do, which a profiler could break or be broken by. */
#include <emberline.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"

KEPT void busy(void)
{
    burn_cpu_us(200000);
}

KEPT void waits_for_every_signal(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    busy();
    /* It would be fatal on one of the agent's threads. */
    kill(getpid(), SIGTERM);
    CHECK(sigwaitinfo(&all, NULL) == SIGTERM);
    CHECK(sigtimedwait(&all, NULL, &(struct timespec){0}) == -1);
}

KEPT void resets_every_handler(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    busy();
}

KEPT void changes_its_ids(void)
{
    for (int i = 0; i < 200; i++) {
        CHECK(setuid(getuid()) == 0);
        burn_cpu_us(100);
    }
    busy();
}

KEPT void sleeps_often(void)
{
    for (int i = 0; i < 300; i++) {
        burn_cpu_us(500);
        CHECK(poll(NULL, 0, 1) == 0);
    }
    busy();
}

KEPT void reuses_descriptors(void)
{
    for (int round = 0; round < 20; round++) {
        closefrom(3);
        for (int expected = 3; expected < 20; expected++)
            CHECK(open("own", O_WRONLY | O_CREAT | O_APPEND, 0600) == expected);
        usleep(10000);
    }
    struct stat own;
    CHECK(fstat(3, &own) == 0 && own.st_size == 0);
    busy();
}

KEPT void has_small_stacks(void)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 32768);
    CHECK(pthread_setattr_default_np(&small) == 0);
    busy();
}

/* A child's exit rewinds the streams that it inherits, and shares its file offsets with the parent. */
KEPT void keeps_its_file_offset(void)
{
    CHECK(open("own", O_RDWR | O_CREAT, 0600) == 3 && lseek(3, 100000, SEEK_SET) == 100000);
    for (long end = clock_us(CLOCK_MONOTONIC) + 60000; clock_us(CLOCK_MONOTONIC) < end;)
        if (fork() == 0)
            _exit(fcloseall());
    while (wait(NULL) > 0)
        continue;
    CHECK(lseek(3, 0, SEEK_CUR) == 100000);
    busy();
}

KEPT void becomes_a_daemon(void)
{
    CHECK(daemon(1, 1) == 0);
    busy();
}

KEPT void reuses_stderr(void)
{
    close(STDERR_FILENO);
    CHECK(open("own", O_WRONLY | O_CREAT, 0600) == STDERR_FILENO);
}

KEPT void *outlive_main(void *unused)
{
    busy();
    printf("buffered output");
    return unused;
}

KEPT void ends_main_first(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, outlive_main, NULL);
    pthread_exit(NULL);
}

KEPT void exit_on_signal(int number)
{
    (void)number;
    exit(0); /* NOLINT(bugprone-signal-handler): hosts do this. */
}

KEPT void exits_from_a_handler(void)
{
    busy();
    signal(SIGALRM, exit_on_signal);
    ualarm(1000, 0);
    for (;;)
        EMBER_VALUE("mostly inside a hook", 1);
}

KEPT void descend(int depth)
{
    CHECK(errno == EDOM);
    if (depth)
        descend(depth - 1);
    CHECK(errno == EDOM);
}

KEPT void relies_on_errno(void)
{
    errno = EDOM;
    descend(2000);
    busy();
    CHECK(errno == EDOM);
}

int main(int argc, char **argv)
{
    MODE(waits_for_every_signal);
    MODE(resets_every_handler);
    MODE(changes_its_ids);
    MODE(sleeps_often);
    MODE(reuses_descriptors);
    MODE(has_small_stacks);
    MODE(keeps_its_file_offset);
    MODE(becomes_a_daemon);
    MODE(reuses_stderr);
    MODE(ends_main_first);
    MODE(exits_from_a_handler);
    MODE(relies_on_errno);
    return 2;
}
