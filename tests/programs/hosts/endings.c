/* The ways in which a program ends, or becomes another. */
#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>

#include "host.h"

static char **arguments;

/* Ends by the function that the second argument names. */
KEPT void ends_by(void)
{
    busy();
    if (strcmp(arguments[2], "_exit") == 0)
        _exit(7);
    if (strcmp(arguments[2], "_Exit") == 0)
        _Exit(7);
    quick_exit(7);
}

KEPT void leaf(void)
{
    WORK();
}

KEPT void interrupt_hooks_with(void (*handler)(int))
{
    handle(SIGALRM, handler, 0);
    ualarm(1000, 0);
    for (;;) {
        void *volatile block = malloc(100000);
        leaf();
        free(block);
    }
}

KEPT void exit_at_once(int number)
{
    (void)number;
    _exit(7);
}

KEPT void ends_in_a_handler(void)
{
    busy();
    interrupt_hooks_with(exit_at_once);
}

KEPT void exit_in_full(int number)
{
    (void)number;
    exit(7); /* NOLINT(bugprone-signal-handler): hosts do this. */
}

KEPT void exits_from_a_handler(void)
{
    busy();
    handle(SIGALRM, exit_in_full, 0);
    ualarm(1000, 0);
    for (;;)
        leaf();
}

KEPT void *exit_with_others(void *barrier)
{
    pthread_barrier_wait(barrier);
    _exit(7);
}

KEPT void ends_in_many_threads_at_once(void)
{
    busy();
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 4);
    for (int i = 0; i < 3; i++)
        start_thread(exit_with_others, &barrier);
    exit_with_others(&barrier);
}

static pthread_barrier_t is_in_call;

KEPT void stall(int number)
{
    (void)number;
    pthread_barrier_wait(&is_in_call);
    usleep(100000);
}

/* The agent's threads leave for the length of this call, which the filter draws out. */
KEPT void *stall_in_unshare(void *unused)
{
    handle(SIGSYS, stall, 0);
    forbid(SYS_unshare, SECCOMP_RET_TRAP, 0);
    unshare(CLONE_FILES);
    pause();
    return unused;
}

/* With a second argument, it stops the agent instead, and leaves it no second chance. */
KEPT void ends_while_the_agent_is_away(void)
{
    busy();
    pthread_barrier_init(&is_in_call, NULL, 2);
    start_thread(stall_in_unshare, NULL);
    pthread_barrier_wait(&is_in_call);
    if (arguments[2]) {
        CHECK(((int (*)(void))dlsym(RTLD_DEFAULT, "ember_stop"))() == 0);
        syscall(SYS_exit_group, 7);
    }
    exit(7);
}

KEPT void has_a_worker(void)
{
    pid_t child = fork();
    if (child == 0) {
        busy();
        _exit(0);
    }
    CHECK(status_of(child) == 0);
}

KEPT void becomes_a_daemon(void)
{
    busy();
    CHECK(daemon(1, 1) == 0);
    busy();
}

KEPT void *outlive_main(void *unused)
{
    busy();
    printf("buffered output");
    return unused;
}

KEPT void ends_main_first(void)
{
    start_thread(outlive_main, NULL);
    pthread_exit(NULL);
}

/* What the others become. It runs for long enough to die of any timer that was left to it. */
KEPT void successor(void)
{
    busy();
    printf("%s|%s|%s\n", arguments[2], arguments[3], getenv("GIVEN"));
    CHECK(!arguments[4]);
}

/* Those that search the PATH are given `name`. Returns only if it fails. */
KEPT int replace(const char *how, char *path, char *name)
{
    char *words[] = {name, "successor", "two words", "", NULL}, *given[] = {"GIVEN=passed", NULL};
    if (strcmp(how, "execl") == 0)
        return execl(path, name, words[1], words[2], words[3], NULL);
    if (strcmp(how, "execle") == 0)
        return execle(path, name, words[1], words[2], words[3], NULL, given);
    if (strcmp(how, "execlp") == 0)
        return execlp(name, name, words[1], words[2], words[3], NULL);
    if (strcmp(how, "execv") == 0)
        return execv(path, words);
    if (strcmp(how, "execve") == 0)
        return execve(path, words, given);
    if (strcmp(how, "execvp") == 0)
        return execvp(name, words);
    if (strcmp(how, "execvpe") == 0)
        return execvpe(name, words, given);
    if (strcmp(how, "execveat") == 0)
        return execveat(AT_FDCWD, path, words, given, 0);
    CHECK(strcmp(how, "fexecve") == 0);
    return fexecve(open(path, O_RDONLY | O_CLOEXEC), words, given);
}

KEPT void fails_to_exec_and_then_does(void)
{
    work_for_us(15000);
    CHECK(replace(arguments[2], "/dev/null", "/dev/null") == -1 && errno == EACCES);
    busy();
    replace(arguments[2], arguments[0], program_invocation_short_name);
    abort();
}

KEPT void exec_at_once(int number)
{
    (void)number;
    replace("execve", arguments[0], "");
}

KEPT void execs_in_a_handler(void)
{
    busy();
    interrupt_hooks_with(exec_at_once);
}

/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork): it is the subject. */
KEPT int status_after_vfork(char *path)
{
    pid_t child = vfork();
    if (child == 0) {
        replace("execve", path, "");
        _exit(7);
    }
    return status_of(child);
}
/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */

/* These children share its memory, the agent's included. */
KEPT void lends_its_memory(void)
{
    work_for_us(15000);
    CHECK(status_after_vfork("/dev/null") == W_EXITCODE(7, 0));
    CHECK(status_after_vfork(arguments[0]) == 0);
    pid_t child;
    char *words[] = {"", "successor", "two words", "", NULL}, *given[] = {"GIVEN=passed", NULL};
    CHECK(posix_spawn(&child, arguments[0], NULL, NULL, words, given) == 0 && status_of(child) == 0);
    busy();
}

int main(int argc, char **argv)
{
    arguments = argv;
    MODE(ends_by);
    MODE(ends_in_a_handler);
    MODE(exits_from_a_handler);
    MODE(ends_in_many_threads_at_once);
    MODE(ends_while_the_agent_is_away);
    MODE(has_a_worker);
    MODE(becomes_a_daemon);
    MODE(ends_main_first);
    MODE(successor);
    MODE(fails_to_exec_and_then_does);
    MODE(execs_in_a_handler);
    MODE(lends_its_memory);
    return 2;
}
