#include "control/reporter.h"

#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fork_lock.h"
#include "base/sanitizer.h"
#include "base/warning.h"
#include "control/confinement.h"
#include "control/own_files.h"
#include "control/recording.h"
#include "control/requests.h"
#include "control/sources.h"
#include "elf/files.h"
#include "report/collector.h"
#include "threads/chores.h"

#define AGENT_THREADS 2
#define UPKEEP_PERIOD_NS (250 * MILLISECOND_NS) /* or a little more: nothing wakes for it alone */
#define POLL_PERIOD_NS (20 * MILLISECOND_NS)    /* for requests from a host that cannot wake it */
#define LAST_THREAD_SENDING_NS (1700 * MILLISECOND_NS)

/* What other threads see, besides the shared memory. */
static struct wishes {
    struct config *_Atomic new_config; /* whoever takes it out owns it */
    atomic_uint upcoming;              /* the most that has been asked for */
    atomic_bool is_to_park, is_running;
    _Atomic uint64_t stop_sending_ns; /* 0 until it is asked to stop */
    _Atomic uint64_t exec_sending_ns; /* the same, for a flush before exec */
    _Atomic enum ending ending;
    _Atomic uint64_t encoded_ns;
    atomic_bool delivered_all;
} wishes;

static struct reporter_state {
    struct config *config; /* outlives a run, for a child of fork to go on with */
    void (*on_tls_ready)(void);
    struct collector collector;
    struct recent_receipts inherited; /* from the parent of a fork, until there is a report */
    struct report *report;
    pid_t agent_tids[AGENT_THREADS];
    uint64_t upkeep_due_ns;
} reporter;

void reporter_configure(struct config *config)
{
    free(atomic_exchange(&wishes.new_config, config));
}

void reporter_prepare(void (*on_tls_ready)(void))
{
    reporter.on_tls_ready = on_tls_ready;
    atomic_store(&wishes.is_to_park, false);
    atomic_store(&wishes.stop_sending_ns, 0);
    atomic_store(&wishes.delivered_all, false);
}

static uint64_t agent_cpu_ns(void)
{
    uint64_t cpu_ns = 0;
    for (unsigned i = 0; i < AGENT_THREADS; i++)
        cpu_ns += reporter.agent_tids[i] ? clock_thread_cpu_ns(reporter.agent_tids[i]) : 0;
    return cpu_ns;
}

static void after_upload(struct collector *collector)
{
    (void)collector;
    files_release_unused();
}

/* Returns NULL if there is no memory. */
static struct report *begin_report(struct collector *collector)
{
    *collector = COLLECTOR_WITH(&own_files, agent_cpu_ns);
    collector->after_upload = after_upload;
    struct shared *shared = shared_now();
    struct process *process =
        process_create(getpid(), true, &collector->modules, LOAD_ACQUIRE(shared->requests.settings));
    if (!process)
        return NULL;
    struct view view;
    view_init_own(&view, shared);
    process_set_view(process, &view);
    process->start_cpu_ns = shared->reported_cpu_ns;
    process->start_ns = shared->reported_ns;
    process->do_chores = chores_do;
    process->agent_tids = reporter.agent_tids;
    process->agent_thread_count = AGENT_THREADS;
    return collector_add(collector, process);
}

void reporter_discard(void)
{
    bool was_ignored = this_thread.is_ignored;
    struct recorder *active = this_thread.active;
    this_thread.is_ignored = true;
    this_thread.active = NULL;
    atomic_store(&shared_now()->requests.followed, WANT_STOP);
    struct collector collector;
    struct report *report = begin_report(&collector);
    if (report)
        collector_end(&collector, report, false, 0);
    collector_deinit(&collector);
    atomic_store(&shared_now()->requests.followed, WANT_RECORDING);
    this_thread.is_ignored = was_ignored;
    this_thread.active = active;
}

static void adopt_new_config(void)
{
    /* A child must find it in one place or the other. */
    struct config *old = reporter.config;
    fork_lock_enter();
    reporter.config = atomic_exchange(&wishes.new_config, NULL);
    fork_lock_leave();
    free(old);
    upload_queue_disconnect(&reporter.collector.queue);
    upload_queue_retry_now(&reporter.collector.queue);
    probes_forget_all(&reporter.collector);
}

/* Otherwise libcurl is left until the first upload, when the host has long finished starting. */
static void load_libcurl_if_urgent(enum upcoming_event upcoming)
{
    const char *error;
    const struct config *config = reporter.config;
    bool is_https = !strncasecmp(config->url, "https:", 6);
    if (upcoming == UPCOMING_EXIT && !libcurl_may_find_openssl_in_use())
        upcoming = 0;
    if (upcoming == UPCOMING_NEW_ROOT)
        own_files_refresh();
    if ((is_https || upcoming) && !*config->output && libcurl_load(&error) && is_https)
        reporter.on_tls_ready();
}

static void follow_wishes(bool is_asked)
{
    bool has_new_config = atomic_load(&wishes.new_config);
    if (has_new_config)
        adopt_new_config();
    if (!confinement_lets_reporter(USE_SPOOL))
        *reporter.config->spool = '\0';
    reporter.collector.config = reporter.config;
    if (has_new_config || is_asked)
        load_libcurl_if_urgent(atomic_load(&wishes.upcoming));
}

static void do_upkeep(void)
{
    if (clock_now_ns() < reporter.upkeep_due_ns)
        return;
    reporter.upkeep_due_ns = clock_now_ns() + UPKEEP_PERIOD_NS;
    own_files_find_new();
    /* After main calls pthread_exit, the process ends with its last thread, and must not wait for ours. */
    const struct tasks *tasks = &reporter.report->process->tasks;
    if (tasks_count(tasks) == 1 + AGENT_THREADS && tasks_main_has_exited(tasks))
        reporter_ask_to_stop(ENDING_EXIT, LAST_THREAD_SENDING_NS);
}

static void flush_if_asked(void)
{
    struct collector *collector = &reporter.collector;
    if (!report_is_asked_to_flush(reporter.report))
        return;
    uint64_t sending_ns = atomic_exchange(&wishes.exec_sending_ns, 0);
    report_begin_flush(reporter.report, sending_ns);
    atomic_store(&wishes.encoded_ns, clock_now_ns());
    if (!sending_ns)
        upload_queue_retry_now(&collector->queue);
    else if (upload_queue_finish(&collector->queue, reporter.config, ENDING_EXEC,
                                 clock_now_ns() + sending_ns) == LEFTOVERS_LOST)
        report_give_up_flush(reporter.report);
}

/* What a request asks of this thread is done before the report answers it. */
static void serve(void)
{
    const struct tickets *changes = &shared_now()->requests.changes;
    for (;;) {
        uint32_t count = event_count(&recording_wakeup), ticket = atomic_load(&changes->asked);
        follow_wishes(ticket != atomic_load(&changes->answered));
        report_follow_changes(reporter.report, ticket);
        if (reporter_is_stopping() || atomic_load(&wishes.is_to_park))
            return;
        do_upkeep();
        flush_if_asked();
        uint64_t due_ns = collector_work(&reporter.collector);
        event_wait(&recording_wakeup, count,
                   gate_is_closed() ? MIN(due_ns, clock_now_ns() + POLL_PERIOD_NS) : due_ns);
    }
}

static void finish(void)
{
    struct collector *collector = &reporter.collector;
    {
        REGISTRY_LOCKED(section);
        registry_set_recording(false);
    }
    bool is_queued = collector_end(collector, reporter.report, true, 0);
    atomic_store(&wishes.encoded_ns, clock_now_ns());
    uint64_t deadline_ns = clock_now_ns() + atomic_load(&wishes.stop_sending_ns);
    enum leftovers left =
        upload_queue_finish(&collector->queue, reporter.config, atomic_load(&wishes.ending), deadline_ns);
    atomic_store(&wishes.delivered_all, !left && is_queued && !collector->queue.refused);
}

/* Gives this thread descriptors of its own, so that the host can neither close ours nor find one
 * where it expects its next. Libraries may still write to the first three. */
static void leave_host_descriptors(void)
{
    /* ThreadSanitizer knows of one descriptor table, and would report races between the two. */
    if (sanitizer_checks_races() || KERNEL(close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) != 0)
        return;
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        open("/dev/null", O_RDWR);
}

/* Gives up all that would be lost with this thread's descriptors, and keeps the rest for the next. */
static void park(void)
{
    report_harvest(reporter.report);
    upload_queue_disconnect(&reporter.collector.queue);
    tasks_close(&reporter.report->process->tasks);
}

static void end_run(void)
{
    if (reporter.report)
        finish();
    else
        warning_post(WARNING_UNDELIVERED, "stopped: out of memory");
    recording_stop();
    recording_set_reporter(REPORTER_NONE);
    event_post(&shared_now()->requests.answers);
    files_release_libraries();
    own_files_forget(true);
    collector_deinit(&reporter.collector);
    reporter = (struct reporter_state){.config = reporter.config};
}

/* What the parent held is left where it is, since it may be half changed and freeing would copy its pages.
 * Only a leak checker minds, and under one the reporter parks for each fork. */
void reporter_after_fork(void)
{
    static struct left_behind {
        struct left_behind *earlier;
        struct reporter_state state;
    } * kept;
    bool can_free = !atomic_exchange(&wishes.is_running, false) && sanitizer_is_present();
    struct left_behind *parents = can_free ? malloc(sizeof *parents) : NULL;
    if (parents) {
        *parents = (struct left_behind){kept, reporter};
        kept = parents;
    }
    own_files_forget(can_free);
    reporter = (struct reporter_state){.config = reporter.config,
                                       .inherited = reporter.report ? reporter.collector.receipts
                                                                    : reporter.inherited};
}

bool reporter_run(pid_t supervisor_tid)
{
    atomic_store(&wishes.is_running, true);
    leave_host_descriptors();
    reporter.agent_tids[0] = supervisor_tid;
    reporter.agent_tids[1] = gettid();
    if (!reporter.report)
        reporter.report = begin_report(&reporter.collector);
    if (reporter.report) {
        probes_inherit(&reporter.collector, &reporter.inherited);
        reporter.collector.own_cpu_ns = 0;
        tasks_open(&reporter.report->process->tasks);
        collector_restart(&reporter.collector);
        serve();
    }
    bool is_last = !reporter.report || reporter_is_stopping();
    (is_last ? end_run : park)();
    reporter.agent_tids[0] = reporter.agent_tids[1] = 0;
    atomic_store(&wishes.is_running, false);
    return is_last;
}

bool reporter_prepare_for(enum upcoming_event upcoming, uint64_t deadline_ns)
{
    atomic_fetch_or(&wishes.upcoming, upcoming);
    return requests_catch_up(deadline_ns);
}

uint32_t reporter_ask_to_flush_for_exec(uint64_t sending_ns)
{
    atomic_store(&wishes.exec_sending_ns, sending_ns);
    return requests_ask_to_flush();
}

void reporter_ask_to_stop(enum ending ending, uint64_t sending_ns)
{
    atomic_store(&wishes.ending, ending);
    uint64_t none = 0;
    atomic_compare_exchange_strong(&wishes.stop_sending_ns, &none, sending_ns);
    event_post(&recording_wakeup);
}

void reporter_ask_to_park(void)
{
    atomic_store(&wishes.is_to_park, true);
    event_post(&recording_wakeup);
}

bool reporter_take_park_request(void)
{
    return atomic_exchange(&wishes.is_to_park, false);
}

uint64_t reporter_encoded_ns(void)
{
    return atomic_load(&wishes.encoded_ns);
}

bool reporter_is_stopping(void)
{
    return atomic_load(&wishes.stop_sending_ns);
}

bool reporter_delivered_all(void)
{
    return atomic_load(&wishes.delivered_all);
}
