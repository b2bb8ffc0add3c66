#include "control/reporter.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fork_lock.h"
#include "base/warning.h"
#include "collect/governor.h"
#include "collect/harvest.h"
#include "collect/overhead.h"
#include "collect/sources.h"
#include "collect/thread_profile.h"
#include "elf/files.h"
#include "send/upload_queue.h"
#include "sent.h"

#define UPKEEP_PERIOD_NS (250 * MILLISECOND_NS) /* or a little more: nothing wakes for it alone */
/* However long the interval, full tries are renewed, and 32-bit counters emptied, this often. */
#define LONGEST_HARVEST_PERIOD_NS (10 * SECOND_NS)
#define LAST_THREAD_SENDING_NS (1700 * MILLISECOND_NS)

/* A counter of things asked, and how far the reporter has got with them. */
struct tickets {
    _Atomic uint64_t asked, answered;
};

/* What other threads see. */
static struct requests {
    struct config *_Atomic new_config; /* whoever takes it out owns it */
    atomic_bool is_paused;
    atomic_uint upcoming; /* the most that has been asked for */
    atomic_bool is_to_park, is_running;
    struct tickets changes; /* to any of those */
    struct tickets flushes;
    _Atomic uint64_t delivered_flush; /* the last flush that went out whole */
    _Atomic uint64_t stop_sending_ns; /* 0 until it is asked to stop */
    _Atomic uint64_t exec_sending_ns; /* the same, for a flush before exec */
    _Atomic enum ending ending;
    _Atomic uint64_t encoded_ns;
    atomic_bool delivered_all;
    struct event answers;
} requests;

static struct reporter {
    struct config *config; /* outlives a run, for a child of fork to go on with */
    void (*on_tls_ready)(void);
    struct harvester harvester;
    struct modules modules;
    struct batch *batch;
    struct upload_queue queue;
    bool is_paused, has_queued;
    uint64_t harvested_ns, harvested_unix_ns; /* when the last harvest was, by both clocks */
    int64_t harvested_boot_ms, batch_boot_ms; /* boot_date_ms() then, and at the batch's start */
    uint64_t interval_start_ns, upkeep_due_ns;
    unsigned merged_intervals; /* in the batch */
    uint64_t flush;            /* the last one begun */
    bool flush_is_queued;      /* the upload queue had room for it */
} reporter;

static void mark_time(void)
{
    reporter.harvested_ns = clock_now_ns();
    reporter.harvested_unix_ns = clock_read_ns(CLOCK_REALTIME);
    reporter.harvested_boot_ms = boot_date_ms();
}

void reporter_configure(struct config *config)
{
    free(atomic_exchange(&requests.new_config, config));
}

void reporter_prepare(bool is_paused, void (*on_tls_ready)(void))
{
    reporter = (struct reporter){
        .config = reporter.config,
        .on_tls_ready = on_tls_ready,
        .harvester = harvester_start(),
        .is_paused = is_paused,
    };
    mark_time();
    reporter.interval_start_ns = reporter.harvested_ns;
    governor_begin();

    /* Tickets carry on from the last run, in case a thread is still waiting with one. */
    atomic_store(&requests.is_paused, is_paused);
    atomic_store(&requests.is_to_park, false);
    atomic_store(&requests.stop_sending_ns, 0);
    atomic_store(&requests.delivered_all, false);
    reporter.flush = atomic_load(&requests.flushes.asked);
}

static struct batch *open_batch(void)
{
    return reporter.is_paused ? NULL : reporter.batch;
}

static void harvest(bool is_last)
{
    uint64_t from_ns = reporter.harvested_ns, from_unix_ns = reporter.harvested_unix_ns;
    int64_t from_boot_ms = reporter.harvested_boot_ms;
    struct batch *batch = open_batch();
    mark_time();
    harvest_all(&reporter.harvester, batch, is_last);
    if (!batch)
        return;
    if (!batch->duration_ns) {
        batch->start_unix_ns = from_unix_ns;
        reporter.batch_boot_ms = from_boot_ms;
    }
    batch->duration_ns += reporter.harvested_ns - from_ns;
}

static void warn_about(const struct batch *batch)
{
    if (recording.mode == MODE_CALLS && !batch->has_counts)
        warning_post(WARNING_NO_HOOKS,
                     "no call has been recorded. Compile with -finstrument-functions or use "
                     "EMBER_SCOPE, or leave EMBERLINE_MODE at auto");
    if (batch->health.truncated_calls || batch->has_cut_paths)
        warning_post(
            WARNING_TRUNCATED,
            "some call paths did not fit in %zu MiB and are counted under [truncated]. To keep them, "
            "raise EMBERLINE_MEMORY or instrument fewer functions",
            reporter.config->memory_bytes / MIB);
}

/* Encodes the batch into the upload queue. If memory is short, it goes out with a later interval. */
static void queue_batch(bool is_last)
{
    struct batch *batch = reporter.batch;
    if (!batch->duration_ns)
        return;
    live_allocations_count(batch);
    if (!batch_finish(batch) || !modules_name_frames(&reporter.modules, batch))
        return;
    overhead_review(batch);
    warn_about(batch);
    batch->health.lost_uploads = reporter.queue.refused;
    bool leads_run = reporter.config->run.leader == getpid();
    batch->health.run = reporter.config->run.id;
    batch->health.begins_run = leads_run && !reporter.has_queued;
    batch->health.ends_run = leads_run && is_last;

    struct batch *next = batch_create(config_batch_bytes(reporter.config));
    struct upload *upload = next ? encode_batch(batch, &reporter.modules, reporter.config) : NULL;
    if (!upload) {
        batch_destroy(next);
        return;
    }
    upload->boot_date_ms = reporter.batch_boot_ms;
    upload_queue_add(&reporter.queue, upload);
    reporter.queue.refused = 0;
    live_allocations_hand_over(batch, next);
    reporter.batch = next;
    reporter.merged_intervals = 0;
    reporter.has_queued = true;
    batch_destroy(batch);
    debug_files_send(&reporter.modules, reporter.config);
    files_release_unused();
}

static uint64_t harvest_due_ns(void)
{
    return MIN(reporter.interval_start_ns + reporter.config->interval_ns,
               reporter.harvested_ns + LONGEST_HARVEST_PERIOD_NS);
}

static void harvest_on_schedule(void)
{
    harvest(false);
    harvest_request_renewals(&reporter.harvester);
    uint64_t elapsed_ns = reporter.harvested_ns - reporter.interval_start_ns;
    if (elapsed_ns < reporter.config->interval_ns)
        return;

    reporter.interval_start_ns = reporter.harvested_ns - elapsed_ns % reporter.config->interval_ns;
    unsigned wanted = upload_queue_intervals_per_upload(&reporter.queue, reporter.config);
    if (++reporter.merged_intervals >= wanted && wanted)
        queue_batch(false);
}

static void answer(struct tickets *tickets, uint64_t ticket)
{
    if (atomic_exchange(&tickets->answered, ticket) != ticket)
        event_post(&requests.answers);
}

static void adopt_new_config(void)
{
    /* A child must find it in one place or the other. */
    struct config *old = reporter.config;
    fork_lock_enter();
    reporter.config = atomic_exchange(&requests.new_config, NULL);
    fork_lock_leave();
    free(old);
    memory_budget_set(config_recording_bytes(reporter.config));
    upload_queue_disconnect(&reporter.queue);
    upload_queue_retry_now(&reporter.queue);
}

/* Otherwise libcurl is left until the first upload, when the host has long finished starting. */
static void load_libcurl_if_urgent(void)
{
    const char *error;
    const struct config *config = reporter.config;
    enum upcoming_event upcoming = atomic_load(&requests.upcoming);
    bool is_https = !strncasecmp(config->url, "https:", 6);
    if (upcoming == UPCOMING_EXIT && !libcurl_may_find_openssl_in_use())
        upcoming = 0;
    if (upcoming == UPCOMING_NEW_ROOT)
        modules_refresh(&reporter.modules);
    else if (!(is_https || upcoming) || relay_is_there(&config->relay))
        return;
    if (!*config->output && libcurl_load(&error) && is_https)
        reporter.on_tls_ready();
}

/* The sleds are patched whenever anything is kept. */
static void change_pause(bool is_paused)
{
    if (!is_paused)
        SOURCES_CALL(start);
    harvest(is_paused);
    if (is_paused)
        SOURCES_CALL(stop);
    reporter.is_paused = is_paused;
    SOURCES_CALL(reset);
    governor_begin();
}

static void follow_changes(void)
{
    uint64_t ticket = atomic_load(&requests.changes.asked);
    bool has_new_config = atomic_load(&requests.new_config);
    if (has_new_config)
        adopt_new_config();
    reporter.batch->limit_bytes = config_batch_bytes(reporter.config);
    if (has_new_config || ticket != atomic_load(&requests.changes.answered))
        load_libcurl_if_urgent();
    bool is_paused = atomic_load(&requests.is_paused);
    if (is_paused != reporter.is_paused)
        change_pause(is_paused);
    answer(&requests.changes, ticket);
}

static void begin_flush(void)
{
    uint64_t ticket = atomic_load(&requests.flushes.asked);
    if (ticket == reporter.flush)
        return;
    reporter.flush = ticket;
    harvest(false);
    uint64_t sending_ns = atomic_exchange(&requests.exec_sending_ns, 0);
    if (sending_ns || upload_queue_intervals_per_upload(&reporter.queue, reporter.config))
        queue_batch(false);
    atomic_store(&requests.encoded_ns, clock_now_ns());
    reporter.flush_is_queued = !reporter.batch->duration_ns;
    if (!sending_ns)
        upload_queue_retry_now(&reporter.queue);
    else if (upload_queue_finish(&reporter.queue, reporter.config, ENDING_EXEC,
                                 clock_now_ns() + sending_ns) == LEFTOVERS_LOST)
        answer(&requests.flushes, ticket);
}

static void end_flush(void)
{
    if (reporter.queue.first && !reporter.queue.failures)
        return;
    if (!reporter.queue.first && reporter.flush_is_queued && !reporter.queue.refused)
        atomic_store(&requests.delivered_flush, reporter.flush);
    answer(&requests.flushes, reporter.flush);
}

static void do_upkeep(void)
{
    bool is_due = clock_now_ns() >= reporter.upkeep_due_ns;
    if (atomic_load(&registry.needs_sweep) || (is_due && atomic_load(&registry.has_exited_threads)))
        harvest_finished(&reporter.harvester, open_batch());
    if (!is_due)
        return;
    reporter.upkeep_due_ns = clock_now_ns() + UPKEEP_PERIOD_NS;
    modules_find_new(&reporter.modules);
    /* In case the host's dlclose is not the agent's. */
    registry_forget_unloaded();
    /* After main calls pthread_exit, the process ends with its last thread, and must not wait for ours. */
    if (tasks_count() == 1 + AGENT_THREADS && tasks_main_has_exited())
        reporter_ask_to_stop(ENDING_EXIT, LAST_THREAD_SENDING_NS);
}

static void serve(void)
{
    for (;;) {
        uint32_t count = event_count(&recording.wakeup);
        follow_changes();
        if (reporter_is_stopping() || atomic_load(&requests.is_to_park))
            return;
        uint64_t due_ns = sources_poll(open_batch(), reporter.config->interval_ns);
        uint64_t governor_due_ns = reporter.is_paused ? UINT64_MAX : governor_run(reporter.config);
        due_ns = MIN(due_ns, governor_due_ns);
        do_upkeep();
        if (clock_now_ns() >= harvest_due_ns())
            harvest_on_schedule();
        begin_flush();

        uint64_t queue_due_ns = upload_queue_work(&reporter.queue, reporter.config);
        if (reporter.queue.needs_attention)
            warning_post(WARNING_BACKLOG, "uploads are waiting, and will be retried: %s",
                         reporter.queue.reason);
        end_flush();
        event_wait(&recording.wakeup, count, MIN(MIN(harvest_due_ns(), due_ns), queue_due_ns));
    }
}

static void finish(void)
{
    registry_set_recording(false);
    harvest(true);
    queue_batch(true);
    atomic_store(&requests.encoded_ns, clock_now_ns());
    uint64_t deadline_ns = clock_now_ns() + atomic_load(&requests.stop_sending_ns);
    if (reporter.batch->duration_ns)
        warning_post(WARNING_UNDELIVERED, "the last interval could not be delivered: out of memory");
    enum leftovers left =
        upload_queue_finish(&reporter.queue, reporter.config, atomic_load(&requests.ending), deadline_ns);
    atomic_store(&requests.delivered_all, !left && !reporter.batch->duration_ns && !reporter.queue.refused);
}

/* Gives this thread descriptors of its own, so that the host can neither close ours nor find one
 * where it expects its next. Libraries may still write to the first three. */
static void leave_host_descriptors(void)
{
    /* ThreadSanitizer knows of one descriptor table, and would report races between the two. */
    if (sanitizer_checks_races() || close_range(0, ~0U, CLOSE_RANGE_UNSHARE) != 0)
        return;
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        open("/dev/null", O_RDWR);
}

/* Gives up all that would be lost with this thread's descriptors, and keeps the rest for the next. */
static void park(void)
{
    harvest(false);
    upload_queue_disconnect(&reporter.queue);
}

static void release(void)
{
    upload_queue_deinit(&reporter.queue);
    batch_destroy(reporter.batch);
    modules_deinit(&reporter.modules);
    reporter = (struct reporter){.config = reporter.config};
}

static void end_run(void)
{
    if (reporter.batch) {
        finish();
    } else {
        registry_set_recording(false);
        warning_post(WARNING_UNDELIVERED, "stopped: out of memory");
    }
    SOURCES_CALL(stop);
    files_release_libraries();
    answer(&requests.changes, atomic_load(&requests.changes.asked));
    answer(&requests.flushes, atomic_load(&requests.flushes.asked));
    release();
}

/* What the parent held is left where it is, since it may be half changed and freeing would copy its
 * pages. Only a sanitizer minds, and under one the reporter parks for each fork. */
void reporter_after_fork(void)
{
    bool can_free = !atomic_exchange(&requests.is_running, false) && sanitizer_is_present();
    if (can_free)
        release();
    thread_profiles_after_fork(can_free);
    SOURCES_CALL(after_fork_handlers, can_free);
    tasks_after_fork();
    registry.agent_tids[0] = registry.agent_tids[1] = 0;
    reporter = (struct reporter){.config = reporter.config};
}

bool reporter_run(pid_t supervisor_tid)
{
    atomic_store(&requests.is_running, true);
    leave_host_descriptors();
    registry.agent_tids[0] = supervisor_tid;
    registry.agent_tids[1] = gettid();
    reporter.harvester.agent_cpu_ns = 0;
    tasks_open();
    SOURCES_CALL(reset);
    if (!reporter.batch)
        reporter.batch = batch_create(0);
    if (reporter.batch)
        serve();
    bool is_last = !reporter.batch || reporter_is_stopping();
    (is_last ? end_run : park)();
    tasks_close();
    registry.agent_tids[0] = registry.agent_tids[1] = 0;
    atomic_store(&requests.is_running, false);
    return is_last;
}

static uint64_t ask(struct tickets *tickets)
{
    uint64_t ticket = atomic_fetch_add(&tickets->asked, 1) + 1;
    event_post(&recording.wakeup);
    return ticket;
}

static bool await(struct tickets *tickets, uint64_t ticket, uint64_t deadline_ns)
{
    for (;;) {
        uint32_t count = event_count(&requests.answers);
        if (atomic_load(&tickets->answered) >= ticket)
            return true;
        if (clock_now_ns() >= deadline_ns || reporter_is_stopping())
            return false;
        event_wait(&requests.answers, count, deadline_ns);
    }
}

bool reporter_set_paused(bool is_paused, uint64_t deadline_ns)
{
    atomic_store(&requests.is_paused, is_paused);
    return reporter_catch_up(deadline_ns);
}

bool reporter_catch_up(uint64_t deadline_ns)
{
    return await(&requests.changes, ask(&requests.changes), deadline_ns);
}

bool reporter_prepare_for(enum upcoming_event upcoming, uint64_t deadline_ns)
{
    atomic_fetch_or(&requests.upcoming, upcoming);
    return reporter_catch_up(deadline_ns);
}

uint64_t reporter_ask_to_flush(void)
{
    return ask(&requests.flushes);
}

uint64_t reporter_ask_to_flush_for_exec(uint64_t sending_ns)
{
    atomic_store(&requests.exec_sending_ns, sending_ns);
    return ask(&requests.flushes);
}

enum flush reporter_await_flush(uint64_t ticket, uint64_t deadline_ns)
{
    if (!await(&requests.flushes, ticket, deadline_ns))
        return reporter_is_stopping() ? FLUSH_FAILED : FLUSH_PENDING;
    return atomic_load(&requests.delivered_flush) >= ticket ? FLUSH_DELIVERED : FLUSH_FAILED;
}

void reporter_ask_to_stop(enum ending ending, uint64_t sending_ns)
{
    atomic_store(&requests.ending, ending);
    uint64_t none = 0;
    atomic_compare_exchange_strong(&requests.stop_sending_ns, &none, sending_ns);
    event_post(&recording.wakeup);
    event_post(&requests.answers);
}

void reporter_ask_to_park(void)
{
    atomic_store(&requests.is_to_park, true);
    event_post(&recording.wakeup);
}

bool reporter_take_park_request(void)
{
    return atomic_exchange(&requests.is_to_park, false);
}

bool reporter_is_paused(void)
{
    return atomic_load(&requests.is_paused);
}

uint64_t reporter_encoded_ns(void)
{
    return atomic_load(&requests.encoded_ns);
}

bool reporter_is_stopping(void)
{
    return atomic_load(&requests.stop_sending_ns);
}

bool reporter_delivered_all(void)
{
    return atomic_load(&requests.delivered_all);
}
