#include "control/agent_threads.h"

#include <linux/capability.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/warning.h"
#include "control/confinement.h"
#include "control/recording.h"
#include "control/reporter.h"
#include "record/this_process.h"
#include "record/this_thread.h"

/* A child that is about to exec is spared the reporter. */
#define REPORTER_DELAY_NS (10 * MILLISECOND_NS)
#define BLIND_WAIT_NS (20 * MILLISECOND_NS)
#define START_TRIES 500

static struct {
    _Atomic pid_t process_id;                   /* of the process that it runs in, or 0 */
    _Atomic pid_t supervisor_tid, reporter_tid; /* 0 until each is ready */
    enum capability_policy policy;
    atomic_bool is_parked;
    atomic_uint endings;
    atomic_bool reporter_has_returned;
    uint32_t wakeup_count; /* as of the start */
    struct event changed;
    pthread_mutex_t order; /* held only for ThreadSanitizer, which sees locks but not our atomics */
} state;

struct capabilities {
    struct __user_cap_header_struct header;
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
};

static void become_agent_thread(const char *name)
{
    this_thread.is_ignored = true;
    gate_set_thread_apart();
    KERNEL(prctl, PR_SET_NAME, name);
}

/* The host's default stack may be tiny, and its thread-local storage comes out of ours. */
static int start_thread(pthread_t *thread, void *(*run)(void *))
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    int error = pthread_create(thread, &attributes, run, NULL);
    pthread_attr_destroy(&attributes);
    return error;
}

/* Returns NULL if the reporter has parked. */
static void *reporter_main(void *unused)
{
    (void)unused;
    become_agent_thread("ember-reporter");
    atomic_store(&state.reporter_tid, gettid());
    bool has_finished = reporter_run(atomic_load(&state.supervisor_tid));
    atomic_store(&state.reporter_has_returned, true);
    event_post(&warning_posted);
    return has_finished ? &state : NULL;
}

/* Starting a thread fails for a while when the process is at its limit, or is in the middle of exec. */
static int start_reporter(pthread_t *reporter)
{
    atomic_store(&state.reporter_has_returned, false);
    for (unsigned tries = 1;; tries++) {
        int error = start_thread(reporter, reporter_main);
        if (!error || tries == START_TRIES || reporter_is_stopping())
            return error;
        event_sleep(REPORTER_DELAY_NS);
    }
}

static void print_warnings_until_reporter_returns(void)
{
    for (;;) {
        uint32_t count = event_count(&warning_posted);
        if (atomic_load(&state.reporter_has_returned))
            return;
        event_wait(&warning_posted, count, clock_now_ns() + (warning_print() ? 3600 : 1) * SECOND_NS);
    }
}

/* Returns whether the reporter has finished, not parked. */
static bool supervise_reporter(void)
{
    pthread_t reporter;
    int error = start_reporter(&reporter);
    if (error) {
        reporter_ask_to_stop(ENDING_STOP, 1);
        recording_stop();
        recording_set_reporter(REPORTER_NONE);
        warning_post(WARNING_UNDELIVERED, "stopped: cannot start a thread: %s", strerrordesc_np(error));
        return true;
    }
    print_warnings_until_reporter_returns();
    void *has_finished;
    pthread_join(reporter, &has_finished);
    return has_finished;
}

static void show_order(void)
{
    CRITICAL_SECTION(section);
    pthread_mutex_lock(&state.order);
    pthread_mutex_unlock(&state.order);
}

static void mark_ended(void)
{
    atomic_store(&state.process_id, 0);
    atomic_fetch_add(&state.endings, 1);
    event_post(&state.changed);
}

static void *supervisor_main(void *unused)
{
    become_agent_thread("ember-keeper");
    if (state.policy == CAPABILITIES_DROP) {
        struct capabilities none = {.header.version = _LINUX_CAPABILITY_VERSION_3};
        KERNEL(capset, &none.header, none.sets);
    }
    atomic_store(&state.supervisor_tid, gettid());
    event_post(&state.changed);
    event_wait(&recording_wakeup, state.wakeup_count, clock_now_ns() + REPORTER_DELAY_NS);

    /* Whoever asked it to park may have timed out, and taken the request back. */
    bool has_finished = false;
    while (!has_finished && !reporter_take_park_request())
        has_finished = supervise_reporter();
    warning_print();
    show_order();
    atomic_store(&state.is_parked, !has_finished);
    if (has_finished)
        mark_ended();
    else
        event_post(&state.changed);
    return unused;
}

int agent_threads_start(enum capability_policy policy)
{
    if (!confinement_allows_reporter()) {
        mark_ended();
        return EPERM;
    }
    gate_prepare_threads_apart();
    if (atomic_exchange(&state.process_id, getpid()) != getpid())
        state.order = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    atomic_store(&state.supervisor_tid, 0);
    atomic_store(&state.reporter_tid, 0);
    atomic_store(&state.is_parked, false);
    state.policy = policy;
    state.wakeup_count = event_count(&recording_wakeup);

    sigset_t blocked, hosts;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSYS);
    pthread_sigmask(SIG_SETMASK, &blocked, &hosts);
    bool was_ignored = this_thread.is_ignored;
    this_thread.is_ignored = true;
    pthread_t supervisor;
    int error = start_thread(&supervisor, supervisor_main);
    this_thread.is_ignored = was_ignored;
    pthread_sigmask(SIG_SETMASK, &hosts, NULL);

    if (error)
        mark_ended();
    else
        pthread_detach(supervisor);
    return error;
}

bool agent_threads_are_running(void)
{
    pid_t process_id = atomic_load(&state.process_id);
    return process_id && process_id == LOAD_RELAXED(this_process->pid) && this_process_is_current();
}

/* Returns whether the threads that are running now had ended, or met the condition, by the deadline. */
static bool wait_unless_ended(bool (*condition)(void), uint64_t deadline_ns)
{
    unsigned endings = atomic_load(&state.endings);
    for (;;) {
        uint32_t count = event_count(&state.changed);
        if (!agent_threads_are_running() || atomic_load(&state.endings) != endings ||
            (condition && condition()))
            return true;
        if (clock_now_ns() >= deadline_ns)
            return false;
        event_wait(&state.changed, count, deadline_ns);
    }
}

bool agent_threads_wait(uint64_t deadline_ns)
{
    return wait_unless_ended(NULL, deadline_ns);
}

static bool is_parked(void)
{
    return atomic_load(&state.is_parked);
}

static void wait_until_gone(pid_t tid, uint64_t deadline_ns)
{
    /* With no way to ask, time has to do. */
    if (KERNEL(tgkill, KERNEL(getpid), tid, 0) != 0)
        deadline_ns = MIN(deadline_ns, clock_now_ns() + BLIND_WAIT_NS);
    while (tid && KERNEL(tgkill, KERNEL(getpid), tid, 0) != -ESRCH && clock_now_ns() < deadline_ns)
        event_sleep(MILLISECOND_NS / 50);
}

void agent_threads_await_end(uint64_t deadline_ns)
{
    wait_until_gone(atomic_load(&state.reporter_tid), deadline_ns);
    wait_until_gone(atomic_load(&state.supervisor_tid), deadline_ns);
}

bool agent_threads_park(uint64_t deadline_ns)
{
    reporter_ask_to_park();
    if (!wait_unless_ended(is_parked, deadline_ns) && reporter_take_park_request())
        return false;
    show_order();
    agent_threads_await_end(deadline_ns + MILLISECOND_NS * 100);
    /* The kernel drops a thread's id just before its place in the process, under a lock that this takes. */
    uint64_t pending;
    KERNEL(rt_sigpending, &pending, sizeof pending);
    return is_parked();
}

static bool supervisor_is_ready(void)
{
    return atomic_load(&state.supervisor_tid);
}

/* Those of a thread, or with 0 the caller's. */
static uint32_t capabilities_over_ids(pid_t tid)
{
    struct capabilities held = {.header = {_LINUX_CAPABILITY_VERSION_3, tid}};
    KERNEL(capget, &held.header, held.sets);
    return held.sets[0].effective & (CAP_TO_MASK(CAP_SETUID) | CAP_TO_MASK(CAP_SETGID));
}

bool agent_threads_have_other_capabilities(void)
{
    KEEP_ERRNO;
    wait_unless_ended(supervisor_is_ready, clock_now_ns() + SECOND_NS);
    return agent_threads_are_running() &&
           capabilities_over_ids(0) != capabilities_over_ids(atomic_load(&state.supervisor_tid));
}
