#include "crew.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/notice.h"
#include "record/roster.h"
#include "record/thread.h"
#include "report/reporter.h"
#include "sample/wall.h"

enum {
    START_TRIES = 500
};

static struct {
    _Atomic pid_t process_id; /* of the process that it runs in, or 0 */
    atomic_uint endings;
    atomic_bool reporter_has_finished;
    uint32_t chores_stamp; /* as of the start */
    struct event changed;
} crew;

static void become_agent_thread(const char *name)
{
    this_thread.is_ignored = true;
    prctl(PR_SET_NAME, name);
}

/* The host's default stack may be tiny, and its thread-local storage comes out of ours. */
static int start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    int error = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return error;
}

static void *reporter_main(void *sampler_tid)
{
    become_agent_thread("ember-reporter");
    reporter_run((pid_t)(intptr_t)sampler_tid);
    atomic_store(&crew.reporter_has_finished, true);
    event_post(&crew.changed);
    return NULL;
}

static void sample_until_reporter_finishes(struct wall_sampler *wall)
{
    for (;;) {
        uint32_t stamp = event_stamp(&crew.changed);
        if (atomic_load(&crew.reporter_has_finished))
            return;
        wall_sampler_run(wall);
        notice_print();
        event_wait(&crew.changed, stamp, wall->due_ns);
    }
}

/* Starting a thread fails for a while when the process is at its limit, or is in the middle of exec. */
static int start_reporter(pthread_t *reporter, struct wall_sampler *wall)
{
    for (unsigned tries = 1;; tries++) {
        int error = start_thread(reporter, reporter_main, (void *)(intptr_t)gettid());
        if (!error || tries == START_TRIES || reporter_stop_deadline_ns())
            return error;
        wall_sampler_run(wall);
        event_wait(&crew.changed, event_stamp(&crew.changed), wall->due_ns);
    }
}

static void *sampler_main(void *unused)
{
    become_agent_thread("ember-sampler");
    struct wall_sampler wall = wall_sampler_start();
    /* ember_start holds this until it has switched recording on. */
    roster_lock();
    roster_unlock();
    /* A child that is about to exec is spared the reporter. */
    event_wait(&roster.chores, crew.chores_stamp, wall.due_ns);

    pthread_t reporter;
    int error = start_reporter(&reporter, &wall);
    if (error) {
        reporter_ask_to_stop(clock_now_ns());
        roster_set_recording(false);
        notice_post(NOTICE_UNDELIVERED, "stopped: cannot start a thread: %s", strerrordesc_np(error));
    } else {
        sample_until_reporter_finishes(&wall);
        pthread_join(reporter, NULL);
    }

    notice_print();
    atomic_store(&crew.process_id, 0);
    atomic_fetch_add(&crew.endings, 1);
    event_post(&crew.changed);
    return unused;
}

int crew_start(void)
{
    atomic_store(&crew.reporter_has_finished, false);
    atomic_store(&crew.process_id, getpid());
    crew.chores_stamp = event_stamp(&roster.chores);

    sigset_t blocked, hosts;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSYS);
    pthread_sigmask(SIG_SETMASK, &blocked, &hosts);
    pthread_t sampler;
    int error = start_thread(&sampler, sampler_main, NULL);
    pthread_sigmask(SIG_SETMASK, &hosts, NULL);

    if (error)
        atomic_store(&crew.process_id, 0);
    else
        pthread_detach(sampler);
    return error;
}

bool crew_is_running(void)
{
    return atomic_load(&crew.process_id) == getpid();
}

bool crew_wait(uint64_t deadline_ns)
{
    unsigned endings = atomic_load(&crew.endings);
    for (;;) {
        uint32_t stamp = event_stamp(&crew.changed);
        if (!crew_is_running() || atomic_load(&crew.endings) != endings)
            return true;
        if (clock_now_ns() >= deadline_ns)
            return false;
        event_wait(&crew.changed, stamp, deadline_ns);
    }
}
