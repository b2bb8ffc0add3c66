#include "control/fork.h"

#include <pthread.h>

#include "base/fork_lock.h"
#include "base/sanitizer.h"
#include "control/recording.h"
#include "control/shutdown.h"
#include "control/takeover.h"
#include "threads/registry.h"

static atomic_bool has_handlers;
static _Thread_local bool is_in_wrapper __attribute__((tls_model("initial-exec")));

static void on_prepare(void)
{
    if (!is_in_wrapper)
        fork_lock_prepare();
    recording_open();
    SHARED_RAISE(has_forked);
    registry_before_fork();
}

static void on_parent(void)
{
    registry_after_fork();
    if (!is_in_wrapper)
        fork_lock_parent();
}

static void on_child(void)
{
    KEEP_ERRNO;
    fork_lock_child();
    agent_leave_parent();
    if (!is_in_wrapper)
        agent_start_in_child();
}

enum agent_hold fork_prepare(void)
{
    takeover_at_safe_point();
    shutdown_before_fork();
    /* If the parent has several threads, one sanitizer kills a child that starts another, and one
     * takes what they held for leaks. */
    return sanitizer_is_present() ? agent_park(agent_hold()) : AGENT_NOT_HELD;
}

bool fork_begin(enum agent_hold *hold)
{
    if (!LOAD_ACQUIRE(has_handlers) || is_in_wrapper)
        return false;
    *hold = fork_prepare();
    fork_lock_prepare();
    is_in_wrapper = true;
    return true;
}

pid_t fork_end(enum agent_hold hold, pid_t child)
{
    KEEP_ERRNO;
    is_in_wrapper = false;
    if (child == 0) {
        agent_start_in_child();
    } else {
        fork_lock_parent();
        agent_release(hold, CAPABILITIES_INHERIT);
    }
    return child;
}

int fork_install_handlers(void)
{
    int error = pthread_atfork(on_prepare, on_parent, on_child);
    STORE_RELEASE(has_handlers, !error);
    return error;
}
