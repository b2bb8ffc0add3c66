/* The ways in which a signal kills a program, and those in which it must not. */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <sched.h>
#include <sys/signalfd.h>

#include "host.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static char **arguments;
static volatile sig_atomic_t handled;

KEPT void crash(void)
{
    static int *volatile nowhere = (int *)0x123;
    *nowhere = 1;
}

KEPT void note(int number)
{
    handled = number;
}

KEPT void is_sent(void)
{
    busy();
    kill(getpid(), atoi(arguments[2]));
    pause();
}

KEPT void crashes(void)
{
    busy();
    crash();
}

KEPT void aborts(void)
{
    busy();
    abort();
}

KEPT void traps(void)
{
    busy();
    __builtin_trap();
}

KEPT void writes_to_nobody(void)
{
    busy();
    int ends[2];
    CHECK(pipe(ends) == 0 && close(ends[0]) == 0);
    CHECK(write(ends[1], "", 1) == 0);
}

__attribute__((noinline, no_instrument_function)) static int descend(volatile char *above)
{
    volatile char frame[1024] = {0};
    return above ? descend(frame) + *above : 0;
}

KEPT void overflows(void)
{
    busy();
    descend("");
}

KEPT void reset_and_raise(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

KEPT void raises_it_again(void)
{
    busy();
    handle(SIGTERM, reset_and_raise, 0);
    raise(SIGTERM);
}

KEPT void has_a_one_shot_handler(void)
{
    busy();
    handle(SIGSEGV, note, (int)SA_RESETHAND);
    crash();
}

KEPT void has_a_system_v_handler(void)
{
    busy();
    CHECK(sysv_signal(SIGINT, note) == SIG_DFL && sysv_signal(SIGINT, note) == note);
    CHECK(raise(SIGINT) == 0 && handled == SIGINT);
    raise(SIGINT);
}

KEPT void is_sent_it_in_sigsuspend(void)
{
    busy();
    sigset_t all, none;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &none);
    raise(SIGTERM);
    sigsuspend(&none);
}

KEPT void *end_soon(void *unused)
{
    while (!handled)
        usleep(1000);
    usleep(100000);
    if (strcmp(arguments[2], "signal") == 0)
        raise(SIGTERM);
    if (strcmp(arguments[2], "exec") == 0)
        execl("/bin/true", "true", NULL);
    _exit(0);
    return unused;
}

/* Alone, the other thread would be dead before it woke. It shares a processor, on which it comes first. */
KEPT void crashes_as_another_thread_ends(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    start_thread(end_soon, NULL);
    CHECK(sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}) == 0);
    handled = 1;
    crash();
}

KEPT int crash_in_callback(struct dl_phdr_info *file, size_t size, void *unused)
{
    (void)file, (void)size, (void)unused;
    crash();
    return 0;
}

KEPT void crashes_with_the_loader_locked(void)
{
    busy();
    dl_iterate_phdr(crash_in_callback, NULL);
}

KEPT void has_a_child_that_crashes(void)
{
    pid_t child = fork();
    if (child == 0)
        crashes();
    int status = status_of(child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

KEPT void check_action(int number, void (*handler)(int), int flags)
{
    struct sigaction found;
    CHECK(sigaction(number, NULL, &found) == 0 && found.sa_handler == handler);
    CHECK((found.sa_flags & (SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER | (int)SA_RESETHAND)) ==
          flags);
    CHECK(!sigismember(&found.sa_mask, SIGWINCH));
}

KEPT void looks_at_its_actions(void)
{
    for (int number = 1; number <= SIGRTMAX; number++)
        if (number < 32 || number >= SIGRTMIN)
            check_action(number, SIG_DFL, 0);
    CHECK(signal(SIGTERM, note) == SIG_DFL && signal(SIGTERM, SIG_DFL) == note);
    check_action(SIGTERM, SIG_DFL, SA_RESTART);
    CHECK(ssignal(SIGHUP, SIG_IGN) == SIG_DFL && sigset(SIGINT, note) == SIG_DFL);
    handle(SIGUSR1, note, (int)SA_RESETHAND);
    check_action(SIGUSR1, note, (int)SA_RESETHAND);
    CHECK(raise(SIGUSR1) == 0 && handled == SIGUSR1);
    check_action(SIGUSR1, SIG_DFL, (int)SA_RESETHAND);
    CHECK(signal(SIGKILL, note) == SIG_ERR && errno == EINVAL && signal(1000, note) == SIG_ERR);
    busy();
}

KEPT void takes_blocked_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    CHECK(kill(getpid(), SIGTERM) == 0);
    busy();
    CHECK(sigwaitinfo(&set, NULL) == SIGTERM && kill(getpid(), SIGTERM) == 0);
    struct signalfd_siginfo info;
    CHECK(read(signalfd(-1, &set, 0), &info, sizeof info) == sizeof info && info.ssi_signo == SIGTERM);
}

KEPT void is_still_ignoring(void)
{
    check_action(SIGHUP, SIG_IGN, 0);
    check_action(SIGTERM, SIG_DFL, 0);
    CHECK(raise(SIGHUP) == 0);
    busy();
}

KEPT void ignores_across_exec(void)
{
    signal(SIGHUP, SIG_IGN);
    execl(arguments[0], arguments[0], "is_still_ignoring", NULL);
    abort();
}

static struct sigaction earlier;

KEPT void chain(int number, siginfo_t *info, void *context)
{
    handled = number;
    if (earlier.sa_handler != SIG_DFL)
        earlier.sa_sigaction(number, info, context);
}

/* As a library that is loaded with RTLD_DEEPBIND does. */
KEPT void goes_past_the_wrappers(void)
{
    void *glibc = dlopen("libc.so.6", RTLD_LAZY);
    __typeof__(sigaction) *set_action = dlsym(glibc, "sigaction");
    __typeof__(signal) *set_handler = dlsym(glibc, "signal");
    CHECK(set_action(SIGUSR1, &(struct sigaction){.sa_sigaction = chain, .sa_flags = SA_SIGINFO}, &earlier) ==
          0);
    CHECK(raise(SIGUSR1) == 0 && handled == SIGUSR1);
    busy();
    set_handler(SIGTERM, set_handler(SIGTERM, SIG_IGN));
    raise(SIGTERM);
}

KEPT void loads_the_agent(void)
{
    CHECK(dlopen(arguments[2], RTLD_NOW));
    looks_at_its_actions();
}

KEPT void *send_each(void *unused)
{
    const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGPIPE, SIGTERM, SIGUSR1, SIGRTMIN};
    usleep(10000);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        CHECK(kill(1, numbers[i]) == 0);
    return unused;
}

KEPT void is_the_first_process(void)
{
    CHECK(getpid() == 1 && raise(SIGSEGV) == 0);
    pthread_t sender = start_thread(send_each, NULL);
    CHECK(poll(NULL, 0, 60) == 0);
    join(sender);
    crashes();
}

KEPT void has_a_first_process(void)
{
    CHECK(unshare(CLONE_NEWPID) == 0);
    pid_t child = fork();
    if (child == 0)
        is_the_first_process();
    int status = status_of(child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

int main(int argc, char **argv)
{
    arguments = argv;
    MODE(is_sent);
    MODE(crashes);
    MODE(aborts);
    MODE(traps);
    MODE(writes_to_nobody);
    MODE(overflows);
    MODE(raises_it_again);
    MODE(has_a_one_shot_handler);
    MODE(has_a_system_v_handler);
    MODE(is_sent_it_in_sigsuspend);
    MODE(crashes_as_another_thread_ends);
    MODE(crashes_with_the_loader_locked);
    MODE(has_a_child_that_crashes);
    MODE(looks_at_its_actions);
    MODE(takes_blocked_signals);
    MODE(is_still_ignoring);
    MODE(ignores_across_exec);
    MODE(goes_past_the_wrappers);
    MODE(loads_the_agent);
    MODE(is_the_first_process);
    MODE(has_a_first_process);
    return 2;
}
