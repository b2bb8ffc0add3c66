/* Hosts whose only thread that could be borrowed is at an awkward place. Each prints "ready" from there,
 * leaves at a byte of input, and then echoes its input from an ordinary place. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "../program.h"

static char **arguments;

static void echo(void)
{
    CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1;)
        CHECK(write(STDOUT_FILENO, &byte, 1) == 1);
    exit(0);
}

/* The library of stalling.c calls this too. */
void stay(void);
void stay(void)
{
    char byte;
    CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, &byte, 1) == 1);
}

static void anywhere(void)
{
    echo();
}

static void in_constructor(void)
{
    CHECK(dlopen(arguments[0], RTLD_NOW));
    echo();
}

static void *wait_forever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void beside_constructor(void)
{
    CHECK(pthread_create(&(pthread_t){0}, NULL, wait_forever, NULL) == 0);
    in_constructor();
}

static int stay_for_file(struct dl_phdr_info *file, size_t size, void *unused)
{
    (void)file, (void)size, (void)unused;
    return stay(), 1;
}

static void in_list_of_files(void)
{
    dl_iterate_phdr(stay_for_file, NULL);
    echo();
}

/* With stalling.c preloaded. */
static void in_allocator(void)
{
    void *volatile block = malloc(12345);
    free(block);
    echo();
}

static void say_handled(int signal)
{
    (void)signal;
    CHECK(write(STDOUT_FILENO, "handled\n", 8) == 8);
}

/* Only the other thread takes SIGUSR1. */
static void beside_allocator(void)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGUSR1);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = say_handled}, NULL);
    CHECK(pthread_create(&(pthread_t){0}, NULL, wait_forever, NULL) == 0);
    pthread_sigmask(SIG_BLOCK, &one, NULL);
    in_allocator();
}

static void *change_user(void *unused)
{
    for (;; usleep(200))
        CHECK(setuid(getuid()) == 0);
    return unused;
}

static void beside_setuid(void)
{
    CHECK(pthread_create(&(pthread_t){0}, NULL, change_user, NULL) == 0);
    echo();
}

static void in_fork_handler(void)
{
    pthread_atfork(stay, NULL, NULL);
    if (fork() == 0)
        _exit(0);
    echo();
}

static void stay_for_signal(int signal)
{
    stay();
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

/* malloc_stats writes while it holds the arena's lock, and a write to a closed socket raises a signal. */
static void in_handler_over_malloc(void)
{
    int ends[2], errors = dup(STDERR_FILENO);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && close(ends[0]) == 0);
    dup2(ends[1], STDERR_FILENO);
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = stay_for_signal}, NULL);
    malloc_stats();
    dup2(errors, STDERR_FILENO);
    echo();
}

static void echo_for_signal(int signal)
{
    (void)signal;
    echo();
}

static void in_handler_over_wait(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = echo_for_signal}, NULL);
    sigset_t alarm, none;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_SETMASK, &alarm, &none);
    raise(SIGALRM);
    sigsuspend(&none);
}

static void on_coroutine(void)
{
    ucontext_t back, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = malloc(1 << 14), .ss_size = 1 << 14};
    coroutine.uc_link = &back;
    makecontext(&coroutine, stay, 0);
    swapcontext(&back, &coroutine);
    echo();
}

static void *stay_near_end_of_stack(void *unused)
{
    pthread_attr_t attributes;
    void *start;
    size_t bytes;
    CHECK(!pthread_getattr_np(pthread_self(), &attributes) &&
          !pthread_attr_getstack(&attributes, &start, &bytes));
    volatile char *rest = __builtin_alloca((size_t)((char *)&bytes - (char *)start) - 1024);
    rest[0] = 0;
    stay();
    return rest[0] ? NULL : unused;
}

static void *stay_and_echo(void *unused)
{
    stay_near_end_of_stack(unused);
    echo();
    return unused;
}

/* The first thread has exited, too. */
static void near_end_of_stack(void)
{
    CHECK(pthread_create(&(pthread_t){0}, NULL, stay_and_echo, NULL) == 0);
    pthread_exit(NULL);
}

static void forbid(int call, unsigned action)
{
    struct sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
          prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, program}) == 0);
}

/* Each argument is a filter: "CALL:kill" or "CALL:fail". "thread" starts a thread, which has those so far. */
static void filtered(void)
{
    static const struct {
        const char *name;
        int number;
    } calls[] = {
        {"reboot:", SYS_reboot}, {"memfd_create:", SYS_memfd_create}, {"kill:", SYS_kill},
        {"execve:", SYS_execve}, {"rt_sigreturn:", SYS_rt_sigreturn}, {"timer_create:", SYS_timer_create}};
    for (char **word = arguments; *word; word++) {
        if (strcmp(*word, "thread") == 0)
            CHECK(pthread_create(&(pthread_t){0}, NULL, wait_forever, NULL) == 0);
        for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
            if (strstr(*word, calls[i].name) == *word)
                forbid(calls[i].number,
                       strstr(*word, ":kill") ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM);
    }
    echo();
}

static void strictly_confined(void)
{
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    echo();
}

/* The list of files never ends, and a name in it leads nowhere. */
static void with_forged_link_map(void)
{
    _r_debug.r_map->l_next = _r_debug.r_map;
    _r_debug.r_map->l_name = (char *)-1;
    echo();
}

static void not_dumpable(void)
{
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    echo();
}

/* Its root becomes the folder that is named. */
static void in_empty_root(void)
{
    CHECK(chroot(arguments[0]) == 0 && chdir("/") == 0);
    echo();
}

int main(int argc, char **argv)
{
    arguments = argv + 2;
    MODE(anywhere);
    MODE(in_constructor);
    MODE(beside_constructor);
    MODE(in_list_of_files);
    MODE(in_allocator);
    MODE(beside_allocator);
    MODE(beside_setuid);
    MODE(in_fork_handler);
    MODE(in_handler_over_malloc);
    MODE(in_handler_over_wait);
    MODE(on_coroutine);
    MODE(near_end_of_stack);
    MODE(filtered);
    MODE(strictly_confined);
    MODE(with_forged_link_map);
    MODE(not_dumpable);
    MODE(in_empty_root);
    return 2;
}
