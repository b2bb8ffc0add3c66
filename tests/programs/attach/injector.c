/* injector PID LIBRARY [SETTING=VALUE...]: injects guest.c, and prints "STATUS RESULT PAUSE_NS REASON".
 *
 * With step=N, the tracer or (with victim=caller) its caller is killed after the tracer's Nth step.
 * With early_signal=N, the thread gets that signal when it is traced, and before it is asked to stop. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest.h"
#include "outside/attach/inject.h"

static char **settings;
static long steps_left;
static pid_t victim;
static int early_signal;

static const char *setting(const char *name, const char *fallback)
{
    for (char **word = settings; *word; word++)
        if (strncmp(*word, name, strlen(name)) == 0 && (*word)[strlen(name)] == '=')
            return *word + strlen(name) + 1;
    return fallback;
}

static long number(const char *name, const char *fallback)
{
    return strtol(setting(name, fallback), NULL, 10);
}

static long step(const char *name, long result)
{
    if (--steps_left == 0) {
        dprintf(STDOUT_FILENO, "killed after %s\n", name);
        kill(victim ? victim : (pid_t)syscall(SYS_getpid), SIGKILL);
    }
    return result;
}

long __real_ptrace(int request, pid_t tid, void *address, void *data);
long __wrap_ptrace(int request, pid_t tid, void *address, void *data);
int __real_waitid(idtype_t type, id_t id, siginfo_t *event, int options);
int __wrap_waitid(idtype_t type, id_t id, siginfo_t *event, int options);
ssize_t __real_pwrite(int file, const void *from, size_t bytes, off_t offset);
ssize_t __wrap_pwrite(int file, const void *from, size_t bytes, off_t offset);

/* Of the words of the stub, only some count as steps. */
long __wrap_ptrace(int request, pid_t tid, void *address, void *data)
{
    long result = __real_ptrace(request, tid, address, data);
    if (request == PTRACE_SEIZE && early_signal) {
        kill(tid, early_signal);
        early_signal = 0;
        usleep(20000);
    }
    if (request == PTRACE_POKETEXT && (uintptr_t)address % 512)
        return result;
    return step(request == PTRACE_INTERRUPT   ? "interrupt"
                : request == PTRACE_SETREGSET ? "set"
                                              : "ptrace",
                result);
}

int __wrap_waitid(idtype_t type, id_t id, siginfo_t *event, int options)
{
    int result = __real_waitid(type, id, event, options);
    return event->si_pid ? (int)step("wait", result) : result;
}

ssize_t __wrap_pwrite(int file, const void *from, size_t bytes, off_t offset)
{
    return step("write", __real_pwrite(file, from, bytes, offset));
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    settings = argv + 3;
    steps_left = number("step", "0");
    early_signal = (int)number("early_signal", "0");
    victim = strcmp(setting("victim", ""), "caller") == 0 ? getpid() : 0;
    struct visit visit = {(int)number("signal", "0"), (int)number("by_timer", "0")};
    static const int calls[] = {SYS_getpid, SYS_kill};
    struct injection injection = {
        .pid = (pid_t)strtol(argv[1], NULL, 10),
        .library = open(argv[2], O_RDONLY),
        .name = setting("name", "guest.so"),
        .function = setting("function", "guest_visit"),
        .arguments = &visit,
        .argument_bytes = sizeof visit,
        .calls = calls,
        .call_count = ARRAY_LEN(calls),
        .timer_signal = SIGUSR1,
        .patience_ns = (uint64_t)number("patience_ms", "20000") * 1000000,
    };
    struct outcome outcome;
    inject(&injection, &outcome);
    static const char *const statuses[] = {"done", "gone", "refused", "unsuitable", "later"};
    printf("%s %ld %lu %s\n", statuses[outcome.status], outcome.result, outcome.pause_ns,
           outcome.status == INJECT_DONE ? "" : outcome.reason);
}
