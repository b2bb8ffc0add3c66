/* The ways in which a program forks, and those in which it ends without running its exit handlers. The second
 * are as safe in a signal handler, and in a child of vfork, as what they wrap. */

#include <alloca.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/gate.h"
#include "confine/child.h"
#include "control/fork.h"
#include "control/recording.h"
#include "control/shutdown.h"
#include "interpose/interpose.h"
#include "record/this_process.h"

WRAPPER pid_t fork(void)
{
    enum agent_hold hold;
    return fork_begin(&hold) ? fork_end(hold, NEXT(fork)()) : NEXT(fork)();
}

WRAPPER pid_t _Fork(void)
{
    pid_t child = NEXT(_Fork)();
    if (child == 0)
        recording_leave_parent_unannounced();
    return child;
}

struct clone_start {
    int (*routine)(void *);
    void *argument;
};

static int run_clone(void *argument)
{
    const struct clone_start *start = argument;
    recording_leave_parent_unannounced();
    return start->routine(start->argument);
}

WRAPPER int clone(int (*routine)(void *), void *stack, int flags, void *argument, ...)
{
    va_list rest;
    va_start(rest, argument);
    void *parents_tid = va_arg(rest, void *), *storage = va_arg(rest, void *),
         *childs_tid = va_arg(rest, void *);
    va_end(rest);
    bool is_like_fork = routine && !(flags & (CLONE_VM | CLONE_SETTLS));
    struct clone_start start = {routine, argument};
    return NEXT(clone)(is_like_fork ? run_clone : routine, stack, flags, is_like_fork ? &start : argument,
                       parents_tid, storage, childs_tid);
}

/* The parent ends inside it, unless it fails to fork. */
WRAPPER int daemon(int keeps_folder, int keeps_streams)
{
    shutdown_before_exec();
    enum agent_hold hold = fork_prepare();
    pid_t parent = LOAD_RELAXED(this_process->pid);
    int result = NEXT(daemon)(keeps_folder, keeps_streams);
    if (LOAD_RELAXED(this_process->pid) == parent)
        agent_release(hold, CAPABILITIES_INHERIT);
    return result;
}

_Noreturn void wrapped_exit(int status)
{
    shutdown_before_exit();
    gate_set_own_filters((struct gate_own_filters){0});
    NEXT(_exit)(status);
    __builtin_unreachable();
}

WRAPPER void _exit(int status)
{
    wrapped_exit(status);
}

WRAPPER void _Exit(int status)
{
    _exit(status);
}

struct exec {
    struct child child; /* first */
    char *const *arguments;
    enum wrapped function;
    int flags;
};

static int start_exec(const struct child *child, char *const environment[])
{
    const struct exec *exec = (const struct exec *)child;
    switch (exec->function) {
    case WRAPPED_execve:
        return NEXT(execve)(child->path, exec->arguments, environment);
    case WRAPPED_execvpe:
        return NEXT(execvpe)(child->path, exec->arguments, environment);
    case WRAPPED_fexecve:
        return NEXT(fexecve)(child->folder, exec->arguments, environment);
    default:
        return NEXT(execveat)(child->folder, child->path, exec->arguments, environment, exec->flags);
    }
}

static int run_exec(enum wrapped function, int folder, const char *path, char *const arguments[],
                    char *const environment[], int flags)
{
    struct exec exec = {{folder, path, function == WRAPPED_execvpe, environment, start_exec, NULL, NULL},
                        arguments,
                        function,
                        flags};
    shutdown_before_exec();
    recording_note_exec(true);
    int result = child_start(&exec.child);
    recording_note_exec(false);
    return result;
}

int wrapped_execve(const char *path, char *const arguments[], char *const environment[])
{
    return run_exec(WRAPPED_execve, AT_FDCWD, path, arguments, environment, 0);
}

static int run_from_path(const char *name, char *const arguments[], char *const environment[])
{
    return run_exec(WRAPPED_execvpe, AT_FDCWD, name, arguments, environment, 0);
}

int wrapped_execv(const char *path, char *const arguments[])
{
    return wrapped_execve(path, arguments, environ);
}

int wrapped_execvp(const char *name, char *const arguments[])
{
    return run_from_path(name, arguments, environ);
}

WRAPPER __typeof__(execve) execve __attribute__((alias("wrapped_execve")));
WRAPPER __typeof__(execv) execv __attribute__((alias("wrapped_execv")));
WRAPPER __typeof__(execvpe) execvpe __attribute__((alias("run_from_path")));
WRAPPER __typeof__(execvp) execvp __attribute__((alias("wrapped_execvp")));

WRAPPER int fexecve(int file, char *const arguments[], char *const environment[])
{
    return run_exec(WRAPPED_fexecve, file, "", arguments, environment, 0);
}

WRAPPER int execveat(int folder, const char *path, char *const arguments[], char *const environment[],
                     int flags)
{
    return run_exec(WRAPPED_execveat, folder, path, arguments, environment, flags);
}

/* `rest` runs to a NULL, after which comes the environment if `has_environment`. */
static int run_list(__typeof__(wrapped_execve) *run, const char *file, const char *first, va_list rest,
                    bool has_environment)
{
    va_list again;
    va_copy(again, rest);
    size_t count = 1;
    for (const char *argument = first; argument; argument = va_arg(again, const char *))
        count++;
    va_end(again);

    char **arguments = alloca(count * sizeof *arguments);
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(rest, char *);
    return run(file, arguments, has_environment ? va_arg(rest, char **) : environ);
}

#define WRAP_LIST(name, run, has_environment)                                                                \
    WRAPPER int name(const char *file, const char *first, ...)                                               \
    {                                                                                                        \
        va_list rest;                                                                                        \
        va_start(rest, first);                                                                               \
        int result = run_list(run, file, first, rest, has_environment);                                      \
        va_end(rest);                                                                                        \
        return result;                                                                                       \
    }

WRAP_LIST(execl, wrapped_execve, false)
WRAP_LIST(execle, wrapped_execve, true)
WRAP_LIST(execlp, run_from_path, false)
