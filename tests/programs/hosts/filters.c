/* usage: filters FILTER WAY THEN [ARGUMENT...]
 * Works, installs a seccomp filter, and does something more. It ends with status 7. */
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "host.h"

#ifndef BRIEF
#define BRIEF 0
#endif

enum {
    STATUS = 7,
    MOST_CALLS = 200,
    BUSY_ROUNDS = BRIEF ? 20000000 : 150000000,
    TICKS = 1000,
};

static struct sock_filter steps[2 * MOST_CALLS + 2];
static struct sock_fprog filter = {0, steps};
static volatile char dispatch = SYSCALL_DISPATCH_FILTER_BLOCK;

/* `text` is only=NUMBER,NUMBER,... for the calls that do not kill, or kill=... for those that do. */
UNCOUNTED void build(char *text)
{
    bool lists_allowed = *text == 'o';
    steps[filter.len++] =
        (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    for (text = strchr(text, '='); *text;) {
        steps[filter.len++] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, strtol(text + 1, &text, 10), 0, 1);
        steps[filter.len++] = (struct sock_filter)BPF_STMT(
            BPF_RET | BPF_K, lists_allowed ? SECCOMP_RET_ALLOW : SECCOMP_RET_KILL_PROCESS);
    }
    steps[filter.len++] = (struct sock_filter)BPF_STMT(
        BPF_RET | BPF_K, lists_allowed ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ALLOW);
}

UNCOUNTED long bare_call(long number, long a, long b, long c)
{
#ifdef __x86_64__
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
    return number;
#else
    register long x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c, x8 __asm__("x8") = number;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x8) : "memory");
    return x0;
#endif
}

UNCOUNTED void be_rejected(void)
{
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) == -1 && errno == EFAULT);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, 8L) == -1 && errno == EFAULT);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) == -1 && errno == EINVAL);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 1 << 30, &filter) == -1 && errno == EINVAL);
}

UNCOUNTED void install(const char *way)
{
    if (strcmp(way, "prctl") == 0)
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    else if (strcmp(way, "tsync") == 0)
        CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) == 0);
    else if (strcmp(way, "strict") == 0)
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    else if (strcmp(way, "inline") == 0)
        CHECK(bare_call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, (long)&filter) == 0);
    else if (strcmp(way, "dispatch") == 0)
        CHECK(prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0L, 0L, &dispatch) == 0);
    else if (strcmp(way, "no-clock") == 0)
        CHECK(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
    else
        be_rejected();
}

/* With no clock, which it may not be able to read. */
KEPT void spin(int rounds)
{
    for (int i = 0; i < rounds; i++)
        WORK();
}

KEPT void tick(void)
{
    WORK();
}

/* Its paths take more memory than the recorder starts with. */
KEPT void branch(int depth);

KEPT void twig(int depth)
{
    branch(depth);
    WORK();
}

KEPT void branch(int depth)
{
    if (depth) {
        branch(depth - 1);
        twig(depth - 1);
    }
    WORK();
}

KEPT void before(void)
{
    busy();
}

KEPT void after(void)
{
    for (int i = 0; i < TICKS; i++)
        tick();
    spin(BUSY_ROUNDS);
}

static void *run_after(void *unused)
{
    after();
    return unused;
}

static atomic_int is_installed, finished;

/* Each of these has the recorder make system calls: its samples, and its allocations if those are profiled.
 */
static void *run_meanwhile(void *unused)
{
    while (!is_installed) {
        void *volatile block = malloc(4000);
        free(block);
    }
    spin(BUSY_ROUNDS / 50);
    finished++;
    for (;;)
        WORK();
    return unused;
}

UNCOUNTED int race(const char *way)
{
    for (int i = 0; i < 4; i++)
        start_thread(run_meanwhile, NULL);
    work_for_us(10000);
    install(way);
    is_installed = true;
    while (finished < 4)
        WORK();
    return STATUS;
}

UNCOUNTED int in_a_child(const char *how, const char *way, char **command)
{
    /* NOLINTNEXTLINE(clang-analyzer-*fork): it is the subject. */
    pid_t child = strcmp(how, "vfork") == 0 ? vfork() : (pid_t)syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L);
    if (child == 0) {
        install(way);
        execv(*command, command);
        _exit(1);
    }
    int status = status_of(child);
    join(start_thread(run_after, NULL));
    return WIFEXITED(status) ? WEXITSTATUS(status) : 2;
}

int main(int argc, char **argv)
{
    if (argc == 1)
        return after(), STATUS;
    const char *way = argv[2], *then = argv[3];
    build(argv[1]);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    if (strcmp(then, "race") == 0)
        return race(way);
    if (strcmp(then, "vfork") == 0 || strcmp(then, "clone") == 0)
        return in_a_child(then, way, argv + 4);
    if (strcmp(then, "exec") != 0 && !BRIEF)
        before();
    install(way);
    if (strcmp(then, "exec") == 0)
        return execv(argv[4], argv + 4);
    if (strcmp(then, "system") == 0)
        return WEXITSTATUS(system(argv[4]));
    pid_t child = strcmp(then, "fork") == 0 ? fork() : 0;
    if (child)
        return WEXITSTATUS(status_of(child));
    if (strcmp(then, "grow") == 0)
        branch(12);
    if (strcmp(then, "linger") == 0)
        work_for_us(400000);
    if (strcmp(then, "thread") == 0 || strcmp(then, "linger") == 0)
        join(start_thread(run_after, NULL));
    else
        after();
    dispatch = SYSCALL_DISPATCH_FILTER_ALLOW;
    if (strcmp(way, "strict") == 0)
        syscall(SYS_exit, STATUS);
    return STATUS;
}
