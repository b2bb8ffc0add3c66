#include "forks.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "base/base.h"
#include "base/fork_fence.h"
#include "emberline.h"

pid_t __fork(void); /* glibc's other name for it */

static void (*in_child_early)(void), (*in_child_late)(void);
static atomic_bool is_watching;
static pid_t (*_Atomic next_fork)(void) = __fork;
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
        fork_fence_prepare();
}

static void on_parent(void)
{
    if (!is_in_wrapper)
        fork_fence_parent();
}

static void on_child(void)
{
    fork_fence_child();
    run_keeping_errno(in_child_early);
    if (!is_in_wrapper)
        run_keeping_errno(in_child_late);
}

/* Another library may wrap fork too. It is looked up now, since fork may be called from a signal handler. */
__attribute__((constructor(101))) static void find_next_fork(void)
{
    pid_t (*next)(void) = dlsym(RTLD_NEXT, "fork");
    if (next)
        POKE(next_fork, next);
}

/* Weak, so that a host with a fork of its own still links. */
EMBER_API __attribute__((weak)) pid_t fork(void)
{
    if (!ACQUIRE(is_watching) || is_in_wrapper)
        return PEEK(next_fork)();

    fork_fence_prepare();
    is_in_wrapper = true;
    pid_t child = PEEK(next_fork)();
    is_in_wrapper = false;
    run_keeping_errno(child == 0 ? in_child_late : fork_fence_parent);
    return child;
}

int forks_watch(void (*early)(void), void (*late)(void))
{
    in_child_early = early;
    in_child_late = late;
    int error = pthread_atfork(on_prepare, on_parent, on_child);
    PUBLISH(is_watching, !error);
    return error;
}
