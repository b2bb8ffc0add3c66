#include "confine/probe.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unit.h"

#define KILL SECCOMP_RET_KILL_PROCESS
#define REFUSE(error) (SECCOMP_RET_ERRNO | (error))

static const struct trial trials[] = {
    TRIAL(timer_settime), TRIAL(rt_sigreturn), TRIAL(prctl), TRIAL_WITH(socket, AF_UNIX), TRIAL(madvise),
};

struct rule {
    uint32_t call, action;
};

static const struct {
    const char *name;
    struct rule rules[2];
    const char *want; /* an x for each trial that is fatal */
    int error;
} cases[] = {
    {"another call", {{SYS_mount, KILL}}, ".....", 0},
    {"a refusal", {{SYS_timer_settime, REFUSE(EPERM)}}, ".....", 0},
    {"the first and the last",
     {{SYS_timer_settime, KILL}, {SYS_madvise, SECCOMP_RET_KILL_THREAD}},
     "x...x",
     0},
    {"a trap", {{SYS_socket, SECCOMP_RET_TRAP}}, "...x.", 0},
    {"no return from a handler", {{SYS_rt_sigreturn, KILL}}, ".x...", 0},
    {"a refused return", {{SYS_rt_sigreturn, REFUSE(EPERM)}}, ".x...", 0},
    {"the call that forbids a dump", {{SYS_prctl, KILL}}, "..x..", 0},
    {"no waiting", {{SYS_wait4, KILL}, {SYS_socket, KILL}}, "...x.", 0},
    {"no clone3", {{SYS_clone3, REFUSE(ENOSYS)}, {SYS_socket, KILL}}, "...x.", 0},
    {"no children", {{SYS_clone3, REFUSE(ENOSYS)}, {SYS_clone, REFUSE(EPERM)}}, ".....", EPERM},
};

static void install(struct rule rule)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, rule.call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, rule.action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {ARRAY_LEN(steps), steps};
    ck_assert_int_eq(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter), 0);
}

static void allow_cores_in(const char *folder)
{
    struct rlimit limit;
    ck_assert(chdir(folder) == 0 && getrlimit(RLIMIT_CORE, &limit) == 0);
    limit.rlim_cur = limit.rlim_max;
    ck_assert_int_eq(setrlimit(RLIMIT_CORE, &limit), 0);
}

static void ignore(int number)
{
    (void)number;
}

START_TEST(finds_fatal_calls_and_leaves_no_trace)
{
    char folder[] = "/tmp/emberline-probe-XXXXXX";
    allow_cores_in(mkdtemp(folder));
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGSYS, ignore);
    ck_assert_int_eq(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    for (size_t i = 0; i < ARRAY_LEN(cases->rules) && cases[_i].rules[i].call; i++)
        install(cases[_i].rules[i]);

    bool is_fatal[ARRAY_LEN(trials)];
    ck_assert_int_eq(probe_run(trials, ARRAY_LEN(trials), is_fatal), cases[_i].error);
    for (size_t i = 0; i < ARRAY_LEN(trials); i++)
        ck_assert_msg(is_fatal[i] == (cases[_i].want[i] == 'x'), "%s: trial %zu", cases[_i].name, i);

    ck_assert(sigpending(&signals) == 0 && !sigismember(&signals, SIGCHLD));
    ck_assert_msg(rmdir(folder) == 0, "%s: there is a core in %s", cases[_i].name, folder);
    /* Children that could not be reaped show only to a wait that asks for their kind. */
    int kinds = cases[_i].rules->call == SYS_wait4 ? 0 : __WALL;
    ck_assert_int_eq(waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | kinds), -1);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("probe");
    tcase_add_loop_test(tests, finds_fatal_calls_and_leaves_no_trace, 0, CASE_COUNT(cases));
    Suite *suite = suite_create("probe");
    suite_add_tcase(suite, tests);
    return suite;
}
