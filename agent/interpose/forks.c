#include "interpose/forks.h"

#include <errno.h>

#include "base/fork_lock.h"
#include "base/sanitizer.h"
#include "control/agent.h"
#include "control/shutdown.h"
#include "interpose/next.h"

static void (*in_child_early)(void), (*in_child_late)(void);
static atomic_bool is_watching;
static _Thread_local bool is_in_wrapper __attribute__((tls_model("initial-exec")));

static void run_keeping_errno(void (*step)(void))
{
    int error = errno;
    step();
    errno = error;
}

static void on_prepare(void)
{
    if (!is_in_wrapper)
        fork_lock_prepare();
}

static void on_parent(void)
{
    if (!is_in_wrapper)
        fork_lock_parent();
}

static void on_child(void)
{
    fork_lock_child();
    run_keeping_errno(in_child_early);
    if (!is_in_wrapper)
        run_keeping_errno(in_child_late);
}

static enum agent_hold before_fork(void)
{
    shutdown_before_fork();
    /* If the parent has several threads, one sanitizer kills a child that starts another, and one
     * takes what they held for leaks. */
    return sanitizer_is_present() ? agent_park(agent_hold()) : AGENT_NOT_HELD;
}

WRAPPER pid_t fork(void)
{
    if (!LOAD_ACQUIRE(is_watching) || is_in_wrapper)
        return NEXT(fork)();

    enum agent_hold hold = before_fork();
    fork_lock_prepare();
    is_in_wrapper = true;
    pid_t child = NEXT(fork)();
    is_in_wrapper = false;
    run_keeping_errno(child == 0 ? in_child_late : fork_lock_parent);
    if (child != 0)
        agent_release(hold, CAPABILITIES_INHERIT);
    return child;
}

/* The parent ends inside it, unless it fails to fork. */
WRAPPER int daemon(int keeps_folder, int keeps_streams)
{
    shutdown_before_exec();
    pid_t parent = getpid();
    enum agent_hold hold = before_fork();
    int result = NEXT(daemon)(keeps_folder, keeps_streams);
    if (getpid() == parent)
        agent_release(hold, CAPABILITIES_INHERIT);
    return result;
}

int forks_watch(void (*early)(void), void (*late)(void))
{
    in_child_early = early;
    in_child_late = late;
    int error = pthread_atfork(on_prepare, on_parent, on_child);
    STORE_RELEASE(is_watching, !error);
    return error;
}
