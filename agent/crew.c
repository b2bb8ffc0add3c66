#include "crew.h"

#include <errno.h>
#include <linux/capability.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/notice.h"
#include "record/roster.h"
#include "record/thread.h"
#include "report/reporter.h"
#include "sleds/patch.h"

/* A child that is about to exec is spared the reporter. */
#define REPORTER_DELAY_NS (10 * MILLISECOND_NS)

enum {
    START_TRIES = 500
};

static struct {
    _Atomic pid_t process_id;               /* of the process that it runs in, or 0 */
    _Atomic pid_t keeper_tid, reporter_tid; /* 0 until each is ready */
    enum crew_powers powers;
    atomic_bool is_parked;
    atomic_uint endings;
    atomic_bool reporter_has_returned;
    uint32_t chores_stamp; /* as of the start */
    struct event changed;
} crew;

struct capabilities {
    struct __user_cap_header_struct header;
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
};

static void become_agent_thread(const char *name, _Atomic pid_t *tid)
{
    this_thread.is_ignored = true;
    prctl(PR_SET_NAME, name);
    atomic_store(tid, gettid());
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
    become_agent_thread("ember-reporter", &crew.reporter_tid);
    bool has_finished = reporter_run(atomic_load(&crew.keeper_tid));
    atomic_store(&crew.reporter_has_returned, true);
    event_post(&notice_board);
    return has_finished ? &crew : NULL;
}

/* Starting a thread fails for a while when the process is at its limit, or is in the middle of exec. */
static int start_reporter(pthread_t *reporter)
{
    atomic_store(&crew.reporter_has_returned, false);
    for (unsigned tries = 1;; tries++) {
        int error = start_thread(reporter, reporter_main);
        if (!error || tries == START_TRIES || reporter_is_stopping())
            return error;
        event_doze(REPORTER_DELAY_NS);
    }
}

static void print_notices_until_reporter_returns(void)
{
    for (;;) {
        uint32_t stamp = event_stamp(&notice_board);
        if (atomic_load(&crew.reporter_has_returned))
            return;
        event_wait(&notice_board, stamp, clock_now_ns() + (notice_print() ? 3600 : 1) * SECOND_NS);
    }
}

/* Returns whether the reporter has finished, not parked. */
static bool keep_reporter(void)
{
    pthread_t reporter;
    int error = start_reporter(&reporter);
    if (error) {
        reporter_ask_to_stop(1);
        roster_set_recording(false);
        patch_update(false);
        notice_post(NOTICE_UNDELIVERED, "stopped: cannot start a thread: %s", strerrordesc_np(error));
        return true;
    }
    print_notices_until_reporter_returns();
    void *has_finished;
    pthread_join(reporter, &has_finished);
    return has_finished;
}

static void mark_ended(void)
{
    atomic_store(&crew.process_id, 0);
    atomic_fetch_add(&crew.endings, 1);
    event_post(&crew.changed);
}

static void *keeper_main(void *unused)
{
    if (crew.powers == CREW_DROPS_POWERS) {
        struct capabilities none = {.header.version = _LINUX_CAPABILITY_VERSION_3};
        syscall(SYS_capset, &none.header, none.sets);
    }
    become_agent_thread("ember-keeper", &crew.keeper_tid);
    event_post(&crew.changed);
    /* ember_start holds this until it has switched recording on. */
    roster_lock();
    roster_unlock();
    event_wait(&roster.chores, crew.chores_stamp, clock_now_ns() + REPORTER_DELAY_NS);

    /* Whoever wanted it parked may have tired of waiting. */
    bool has_finished = false;
    while (!has_finished && !reporter_take_order_to_park())
        has_finished = keep_reporter();
    notice_print();
    /* For a host's ThreadSanitizer, which sees locks but not our atomics, this hands over to the next crew.
     */
    roster_lock();
    roster_unlock();
    atomic_store(&crew.is_parked, !has_finished);
    if (has_finished)
        mark_ended();
    else
        event_post(&crew.changed);
    return unused;
}

int crew_start(enum crew_powers powers)
{
    atomic_store(&crew.process_id, getpid());
    atomic_store(&crew.keeper_tid, 0);
    atomic_store(&crew.reporter_tid, 0);
    atomic_store(&crew.is_parked, false);
    crew.powers = powers;
    crew.chores_stamp = event_stamp(&roster.chores);

    sigset_t blocked, hosts;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSYS);
    pthread_sigmask(SIG_SETMASK, &blocked, &hosts);
    bool was_ignored = this_thread.is_ignored;
    this_thread.is_ignored = true;
    pthread_t keeper;
    int error = start_thread(&keeper, keeper_main);
    this_thread.is_ignored = was_ignored;
    pthread_sigmask(SIG_SETMASK, &hosts, NULL);

    if (error)
        mark_ended();
    else
        pthread_detach(keeper);
    return error;
}

bool crew_is_running(void)
{
    pid_t process_id = atomic_load(&crew.process_id);
    return process_id && process_id == getpid();
}

/* Returns whether the crew that is running now had ended, or met the condition, by the deadline. */
static bool wait_unless_ended(bool (*condition)(void), uint64_t deadline_ns)
{
    unsigned endings = atomic_load(&crew.endings);
    for (;;) {
        uint32_t stamp = event_stamp(&crew.changed);
        if (!crew_is_running() || atomic_load(&crew.endings) != endings || (condition && condition()))
            return true;
        if (clock_now_ns() >= deadline_ns)
            return false;
        event_wait(&crew.changed, stamp, deadline_ns);
    }
}

bool crew_wait(uint64_t deadline_ns)
{
    return wait_unless_ended(NULL, deadline_ns);
}

static bool is_parked(void)
{
    return atomic_load(&crew.is_parked);
}

static void wait_until_gone(pid_t tid, uint64_t deadline_ns)
{
    while (tid && tgkill(getpid(), tid, 0) == 0 && clock_now_ns() < deadline_ns)
        event_doze(MILLISECOND_NS / 50);
}

bool crew_park(uint64_t deadline_ns)
{
    reporter_order_to_park();
    if (!wait_unless_ended(is_parked, deadline_ns) && reporter_take_order_to_park())
        return false;
    /* The other half of the keeper's hand-over. */
    struct hush hush = hush_begin();
    roster_lock();
    roster_unlock();
    hush_end(&hush);
    deadline_ns += MILLISECOND_NS * 100;
    wait_until_gone(atomic_load(&crew.reporter_tid), deadline_ns);
    wait_until_gone(atomic_load(&crew.keeper_tid), deadline_ns);
    /* The kernel drops a thread's id just before its place in the process, under a lock that this takes. */
    sigset_t pending;
    sigpending(&pending);
    return is_parked();
}

static bool keeper_is_ready(void)
{
    return atomic_load(&crew.keeper_tid);
}

/* Those of a thread, or with 0 the caller's. */
static uint32_t powers_over_ids(pid_t tid)
{
    struct capabilities held = {.header = {_LINUX_CAPABILITY_VERSION_3, tid}};
    syscall(SYS_capget, &held.header, held.sets);
    return held.sets[0].effective & (CAP_TO_MASK(CAP_SETUID) | CAP_TO_MASK(CAP_SETGID));
}

bool crew_has_other_powers(void)
{
    int error = errno;
    wait_unless_ended(keeper_is_ready, clock_now_ns() + SECOND_NS);
    bool differ = crew_is_running() && powers_over_ids(0) != powers_over_ids(atomic_load(&crew.keeper_tid));
    errno = error;
    return differ;
}
