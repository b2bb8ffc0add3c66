/* Hosts that use CPU time in functions with known names. Each says "ready", and "done" after each line of
 * input. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../program.h"

static char **arguments;

/* It makes no call, so that it is nearly always at a safe place. */
#define BUSY(name)                                                                                           \
    KEPT void name(void)                                                                                     \
    {                                                                                                        \
        for (int i = 0; i < 1000000 + __LINE__; i++)                                                         \
            WORK();                                                                                          \
    }

BUSY(crunch)
BUSY(serve)
BUSY(serve_late)

static void say(const char *line)
{
    CHECK(write(STDOUT_FILENO, line, strlen(line)) > 0);
}

/* Works, or with NULL sleeps, until a line comes. No wait may be interrupted. */
static void until_input(void (*work)(void))
{
    for (int ready = 0; !ready;) {
        if (work)
            work();
        CHECK((ready = poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, work ? 1 : -1)) >= 0);
    }
    if (read(STDIN_FILENO, &(char){0}, 1) != 1)
        _exit(0);
}

static _Noreturn void answer(void (*work)(void))
{
    for (;; say("done\n"))
        until_input(work);
}

static void *repeat(void *work)
{
    for (;; usleep(1000))
        ((void (*)(void))work)();
    return NULL;
}

static void start_thread(void (*work)(void))
{
    CHECK(pthread_create(&(pthread_t){0}, NULL, repeat, work) == 0);
}

static void start_child(void (*work)(void))
{
    if (fork() == 0)
        repeat(work);
}

static void busy(void)
{
    if (arguments[0])
        CHECK(chroot(arguments[0]) == 0);
    say("ready\n");
    answer(crunch);
}

static void with_threads(void)
{
    start_thread(serve);
    busy();
}

static void with_late_thread(void)
{
    say("ready\n");
    until_input(NULL);
    start_thread(serve_late);
    say("done\n");
    answer(NULL);
}

static void with_workers(void)
{
    start_child(serve);
    say("ready\n");
    until_input(NULL);
    start_child(serve_late);
    say("done\n");
    answer(NULL);
}

/* The child, which takes over the input, has threads that its parent had not. */
static void with_heir(void)
{
    say("ready\n");
    until_input(crunch);
    if (fork() != 0)
        pause();
    start_thread(serve_late);
    say("done\n");
    answer(serve);
}

static void with_exec(void)
{
    say("ready\n");
    until_input(serve);
    execl("/proc/self/exe", "worker", "busy", NULL);
    abort();
}

/* glibc has every thread take the signal that the timers use. */
static void change_user(void)
{
    CHECK(setuid(getuid()) == 0);
    crunch();
}

static void with_setuid(void)
{
    start_thread(serve);
    say("ready\n");
    for (;; say("done\n")) {
        do
            change_user();
        while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) != 1);
        until_input(NULL);
    }
}

static void *work_briefly(void *unused)
{
    burn_cpu_us(3000);
    return unused;
}

static void run_thread(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work_briefly, NULL) == 0);
    crunch();
    CHECK(pthread_join(thread, NULL) == 0);
}

static void with_brief_threads(void)
{
    run_thread();
    say("ready\n");
    answer(run_thread);
}

static void forbid(char **calls, unsigned action)
{
    struct sock_filter program[1024] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    unsigned short length = 1;
    for (; *calls; calls++) {
        program[length++] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)atoi(*calls), 0, 1);
        program[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action);
    }
    program[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
          prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){length, program}) == 0);
}

/* The arguments are the numbers of the system calls that kill it. */
KEPT void confined(void)
{
    forbid(arguments, SECCOMP_RET_KILL_PROCESS);
    say("ready\n");
    answer(crunch);
}

static void confined_later(void)
{
    say("ready\n");
    until_input(crunch);
    confined();
}

/* Runs a command to which the kernel refuses samples from outside. */
static void without_perf(void)
{
    char number[16];
    snprintf(number, sizeof number, "%d", SYS_perf_event_open);
    forbid((char *[]){number, NULL}, SECCOMP_RET_ERRNO | EACCES);
    execv(arguments[0], arguments);
    abort();
}

int main(int argc, char **argv)
{
    arguments = argv + 2;
    MODE(busy);
    MODE(with_threads);
    MODE(with_late_thread);
    MODE(with_workers);
    MODE(with_heir);
    MODE(with_exec);
    MODE(with_setuid);
    MODE(with_brief_threads);
    MODE(confined);
    MODE(confined_later);
    MODE(without_perf);
    return 2;
}
