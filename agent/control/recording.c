#include "control/recording.h"

#include <string.h>

#include "base/clock.h"
#include "base/warning.h"
#include "confine/filters.h"
#include "control/link.h"
#include "control/sources.h"
#include "elf/files.h"
#include "record/exceptions.h"
#include "record/hooks.h"

struct event recording_wakeup;

WRITTEN_AT_FORK static struct {
    _Atomic enum reporter reporter;
    _Atomic enum wanted wanted;
    bool is_child;         /* of a process that had a recorder */
    enum link_result link; /* of the last try to register */
} state;

static struct settings own_settings;

enum reporter recording_reporter(void)
{
    return LOAD_ACQUIRE(state.reporter);
}

void recording_set_reporter(enum reporter reporter)
{
    STORE_RELEASE(state.reporter, reporter);
    STORE_RELAXED(warning_prints_at_once, reporter == REPORTER_OUTSIDE || reporter == REPORTER_NEEDED);
}

enum wanted recording_wanted(void)
{
    return LOAD_RELAXED(state.wanted);
}

void recording_want(enum wanted wanted)
{
    STORE_RELAXED(state.wanted, wanted);
    if (shared_now())
        atomic_store(&shared_now()->requests.wanted, wanted);
}

static void fill(struct shared *shared)
{
    STORE_RELAXED(shared->requests.wanted, recording_wanted());
    STORE_RELAXED(shared->requests.followed, recording_wanted());
    STORE_RELAXED(shared->filter_limit, filters_limit());
    SOURCES_CALL(share, shared);
    registry_share(shared);
}

/* A child would fare no better. */
static bool is_unreachable(void)
{
    return state.link == LINK_UNREACHABLE || state.link == LINK_CUT_OFF;
}

static void create_shared(bool is_only_sampling)
{
    if (recording_reporter() == REPORTER_OUTSIDE) {
        if (!is_unreachable())
            state.link = link_register(state.is_child ? GREETING_SAME_PROGRAM : GREETING_NEW_PROGRAM,
                                       &own_settings, fill);
        if (state.link == LINK_CUT_OFF && !is_only_sampling)
            warning_post(WARNING_UNDELIVERED,
                         "calls and allocations in %s are not counted: it has a network and a /tmp "
                         "of its own, and so cannot reach the collector",
                         program_invocation_short_name);
        if (state.link == LINK_MADE || state.link == LINK_CUT_OFF || (is_unreachable() && is_only_sampling))
            return;
        recording_set_reporter(REPORTER_NEEDED);
    }
    struct shared *shared = shared_now() ? NULL : shared_create(-1, 0, &own_settings);
    if (shared)
        fill(shared);
}

/* Returns whether hooks may go on calling through this_thread.active. */
static bool leave_parent(void)
{
    state.is_child = true;
    this_thread.is_forking = false;
    bool keeps_active = registry_leave_parent();
    SOURCES_CALL(leave_parent);
    if (!LOAD_RELAXED(recording.is_on))
        return keeps_active;
    if (this_thread.registered) {
        lock_acquire(&registry.lock);
        registry_adopt(this_thread.registered->tid);
        lock_release(&registry.lock);
    } else {
        registry_join(NULL);
    }
    return keeps_active;
}

static struct shared *open_shared(bool is_only_sampling)
{
    if (shared_now())
        return shared_now();
    if (!LOAD_RELAXED(this_process->pid)) {
        /* With no fork handlers, it is not safe to start a reporter. */
        if (recording_reporter() != REPORTER_OUTSIDE && !this_thread.is_forking)
            STORE_RELAXED(recording.is_on, false);
        leave_parent();
    }
    if (!LOAD_RELAXED(recording.is_on) || !this_process_is_current())
        return NULL;
    lock_acquire(&registry.lock);
    if (!shared_now())
        create_shared(is_only_sampling);
    lock_release(&registry.lock);
    return shared_now();
}

struct shared *recording_open(void)
{
    if (shared_now() || !LOAD_RELAXED(recording.is_on))
        return shared_now();
    CRITICAL_SECTION(section);
    return open_shared(true);
}

void recording_leave_parent(void)
{
    CRITICAL_SECTION(section);
    /* A hook in one of the host's own fork handlers may have done it. */
    if (this_thread.is_forking && !leave_parent())
        section.active = NULL;
    /* Or else the collector would find the child, and sample it from outside. */
    if (recording_wanted() == WANT_PAUSE)
        open_shared(true);
}

void recording_leave_parent_unannounced(void)
{
    if (recording_reporter() != REPORTER_OUTSIDE || LOAD_RELAXED(this_process->pid))
        return;
    CRITICAL_SECTION(section);
    leave_parent();
}

bool recording_set_up(const struct settings *settings, void (*after_sample)(const struct trace *trace))
{
    if (!this_process_init())
        return false;
    registry_init();
    registry.open_shared = open_shared;
    registry.after_sample = after_sample;
    recording.mode = settings->mode;
    recording.period_ns = settings->period_ns;
    STORE_RELAXED(state.wanted, WANT_STOP);
    own_address_space_init();
    own_address_space.landmarks.hooks_start = (uintptr_t)__start_emberline_hooks;
    own_address_space.landmarks.hooks_end = (uintptr_t)__stop_emberline_hooks;
    STORE_RELAXED(recording.records_targets, settings->records_targets && settings->mode != MODE_SAMPLE);
    memory_budget_set(settings_recording_bytes(settings));
    exceptions_init();
    sources_init(settings);
    return true;
}

bool recording_configure(const struct settings *settings)
{
    memory_budget_set(settings_recording_bytes(settings));
    REGISTRY_LOCKED(section);
    memcpy(&own_settings, settings, settings_bytes(settings));
    own_settings.mode = recording.mode;
    own_settings.period_ns = recording.period_ns;
    return !shared_now() || shared_set_settings(shared_now(), &own_settings);
}

bool recording_start(void)
{
    SOURCES_CALL(start);
    CRITICAL_SECTION(section);
    this_process->start_cpu_ns = clock_cpu_ns(CLOCK_PROCESS_CPUTIME_ID);
    this_process->start_ns = clock_now_ns();
    lock_acquire(&registry.lock);
    if (!shared_now())
        create_shared(true);
    bool can_record = shared_now() || is_unreachable();
    registry_set_recording(can_record);
    lock_release(&registry.lock);
    if (shared_now())
        registry_join(NULL);
    return can_record;
}

void recording_stop(void)
{
    STORE_RELAXED(state.wanted, WANT_STOP);
    {
        REGISTRY_LOCKED(section);
        registry_set_recording(false);
    }
    SOURCES_CALL(stop);
}

void recording_check_collector(void)
{
    if (recording_reporter() != REPORTER_OUTSIDE)
        return;
    CRITICAL_SECTION(section);
    struct shared *shared = open_shared(false);
    if (shared && this_process_is_current() && (LOAD_RELAXED(shared->is_refused) || !link_wake()))
        recording_set_reporter(REPORTER_NEEDED);
}

static bool report_briefly(void)
{
    uint64_t now_ns = clock_now_in_child_ns(), cpu_ns = clock_cpu_ns(CLOCK_PROCESS_CPUTIME_ID);
    return state.is_child && now_ns - this_process->start_ns < BRIEF_CHILD_NS &&
           link_report_brief_child(clock_advance(&this_process->start_cpu_ns, cpu_ns),
                                   clock_advance(&this_process->start_ns, now_ns));
}

void recording_note_departure(enum departure departure)
{
    if (recording_reporter() != REPORTER_OUTSIDE || !this_process_is_current())
        return;
    /* The next program's recorder accounts for the time before an exec. */
    if (!shared_now() && (departure == DEPARTURE_EXEC || !LOAD_RELAXED(recording.is_on) || report_briefly()))
        return;
    struct shared *shared = recording_open();
    if (!shared)
        return;
    recording_check_collector();
    /* Behind a closed gate, this may be a signal handler that has interrupted the lock's holder. */
    if (this_thread.is_ignored && gate_is_closed())
        return;
    REGISTRY_LOCKED(section);
    SOURCES_CALL(before_end);
    STORE_RELAXED(shared->last_cpu_ns, clock_cpu_ns(CLOCK_PROCESS_CPUTIME_ID));
    registry_note_clocks();
    STORE_RELAXED(shared->last_ns, clock_now_ns());
    STORE_RELEASE(shared->departure, departure);
}

void recording_note_exec(bool is_under_way)
{
    if (shared_now() && recording_reporter() == REPORTER_OUTSIDE && this_process_is_current())
        STORE_RELEASE(shared_now()->is_in_exec, is_under_way);
}

void recording_note_library(uintptr_t address)
{
    if (open_shared(true) && recording_reporter() == REPORTER_OUTSIDE)
        link_send_library(address);
    else if (recording_reporter() != REPORTER_OUTSIDE)
        files_keep_new(address);
}
