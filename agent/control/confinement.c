#include "control/confinement.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>

#include "base/clock.h"
#include "base/warning.h"
#include "confine/filter.h"
#include "confine/filters.h"
#include "control/agent.h"
#include "control/fatal_signals.h"
#include "control/recording.h"
#include "control/requests.h"
#include "control/shutdown.h"
#include "control/sources.h"
#include "sources/cpu/late_signals.h"

#define FORBIDS "a seccomp filter forbids system calls that the agent needs"

/* Under the agent's hold. */
static struct {
    bool is_discovered;
    _Atomic unsigned reporter_uses;
} state;

bool confinement_allows(unsigned uses)
{
    return !gate_is_closed() && calls_avoid(&gate_forbidden, uses);
}

bool confinement_allows_reporter(void)
{
    return confinement_allows(USE_NEW_THREADS | LOAD_RELAXED(state.reporter_uses));
}

bool confinement_lets_reporter(unsigned uses)
{
    return calls_avoid(&gate_forbidden_apart, uses);
}

static void say(const char *consequence)
{
    warning_reset(WARNING_SECCOMP);
    warning_post(WARNING_SECCOMP, "%s: " FORBIDS, consequence);
    warning_print();
}

static void close_gate(bool keeps_fine_clock)
{
    if (!keeps_fine_clock)
        STORE_RELAXED(clock_is_coarse, true);
    gate_settle(true);
}

void confinement_discover(void)
{
    if (state.is_discovered)
        return;
    state.is_discovered = true;
    bool has_launcher = secure_getenv(COLLECTOR_VARIABLE);
    enum inheritance inheritance = filters_discover(has_launcher);
    if (inheritance != INHERITED_UNKNOWN && confinement_allows(USE_RECORDING))
        return;
    /* Otherwise a collector outside says it, or an earlier program has. */
    if (!has_launcher && inheritance != INHERITED_TOLD) {
        warning_remember_stderr();
        say("not started");
    }
    close_gate(false);
}

static bool needs_no_look_up(const char *url)
{
    const char *host = strstr(url, "://") + strlen("://");
    size_t length = strcspn(host, ":/");
    return *host == '[' || strspn(host, "0123456789.") == length ||
           (length == strlen("localhost") && strncmp(host, "localhost", length) == 0);
}

static unsigned uses_of_reporter(const struct config *config)
{
    if (*config->output)
        return USE_REPORTER | USE_FOLDER;
    bool looks_up_names = *config->proxy || !needs_no_look_up(config->url);
    return USE_REPORTER | USE_HTTP | (looks_up_names ? USE_NAMES | USE_NEW_THREADS : 0);
}

bool confinement_admits(const struct config *config)
{
    unsigned uses = uses_of_reporter(config);
    if (!*config->collector.name &&
        !(agent_threads_are_running() ? confinement_lets_reporter(uses)
                                      : confinement_allows(USE_NEW_THREADS | uses))) {
        warning_post(WARNING_SETTING, "not started: " FORBIDS);
        return false;
    }
    STORE_RELAXED(state.reporter_uses, uses);
    return true;
}

/* The kernel is to refuse a bad address, and programs pass one to see what it supports. */
static bool is_readable(const void *start, size_t bytes)
{
    if (!start || !state.is_discovered || gate_is_closed())
        return start;
    char byte;
    for (size_t done = 0; done < bytes; done += KIB)
        if (!memory_copy(&byte, (uintptr_t)start + done, 1))
            return false;
    return memory_copy(&byte, (uintptr_t)start + bytes - 1, 1);
}

static bool may_be_accepted(const struct sock_fprog *filter)
{
    return is_readable(filter, sizeof *filter) && filter->len > 0 && filter->len <= BPF_MAXINSNS &&
           is_readable(filter->filter, filter->len * sizeof *filter->filter);
}

/* It is only address space until it is used. */
static void reserve_memory(void)
{
    memory_budget_set(memory_budget_bytes()); /* A sandbox may have just lowered the host's limit. */
    size_t bytes = memory_budget_bytes();
    pool_reserve(&shared_pool, bytes);
    pool_reserve(&private_pool, bytes / 4);
    pool_reserve(&wiped_pool, bytes / 4);
}

/* In strict mode the host can end only its own thread, and would leave ours behind. */
static bool must_stop_reporter(const struct installation *installation, const struct call_set *fatal)
{
    return !installation->filter ||
           (installation->is_for_all_threads && !calls_avoid(fatal, LOAD_RELAXED(state.reporter_uses)));
}

static void prepare_reporter(const struct installation *installation, const struct call_set *fatal)
{
    if (must_stop_reporter(installation, fatal)) {
        shutdown_stop();
        fatal_signals_remove();
        agent_threads_await_end(clock_now_ns() + EXIT_TIMEOUT_NS);
        return say("stopped");
    }
    if (installation->is_for_all_threads) {
        call_set_add_all(&gate_forbidden_apart, fatal);
        requests_catch_up(clock_now_ns() + EXIT_TIMEOUT_NS);
    }
    if (!calls_avoid(fatal, USE_RECORDING | USE_FATAL_SIGNALS))
        fatal_signals_remove();
    if (!calls_avoid(fatal, USE_RECORDING)) {
        shutdown_before_exec();
        say("from now on, CPU time is [unsampled] and children are not profiled");
    } else if (!calls_avoid(fatal, USE_NEW_THREADS | LOAD_RELAXED(state.reporter_uses))) {
        say("from now on, children are not profiled");
    }
}

static void silence_recorder(const struct installation *installation, const struct call_set *fatal)
{
    /* Strict mode also takes away the processor's own clock. */
    bool keeps_fine_clock =
        installation->filter && (!call_set_has(fatal, SYS_clock_gettime) || clock_needs_no_kernel());
    SOURCES_CALL(confine, true);
    if (installation->is_for_all_threads && !__libc_single_threaded && call_set_has(fatal, SYS_rt_sigreturn))
        late_signals_await();
    SHARED_RAISE(is_confined);
    close_gate(keeps_fine_clock);
}

static void count_filter(int count)
{
    filters_add(count);
    if (shared_now())
        atomic_store(&shared_now()->filter_limit, filters_limit());
}

static void prepare(const struct installation *installation, const struct call_set *fatal)
{
    KEEP_ERRNO;
    bool silences = !calls_avoid(fatal, USE_RECORDING);
    if (agent_threads_are_running())
        prepare_reporter(installation, fatal);
    if (shared_now() && (silences || call_set_has(fatal, SYS_mremap)))
        reserve_memory();
    count_filter(1);
    /* An agent that has yet to start finds out then. */
    if (silences && state.is_discovered)
        silence_recorder(installation, fatal);
    else if (silences)
        STORE_RELAXED(clock_is_coarse, true);
    call_set_add_all(&gate_forbidden, fatal);
    gate_settle(false);
}

/* What a filter that the kernel rejects is not to have changed. */
struct freedoms {
    struct call_set forbidden;
    bool was_closed, had_coarse_clock;
};

static void restore(const struct freedoms *freedoms)
{
    KEEP_ERRNO;
    count_filter(-1);
    call_set_copy(&gate_forbidden, &freedoms->forbidden);
    STORE_RELAXED(clock_is_coarse, freedoms->had_coarse_clock);
    if (freedoms->was_closed || !gate_is_closed())
        return;
    gate_open();
    if (shared_now())
        STORE_RELAXED(shared_now()->is_confined, false);
    SOURCES_CALL(confine, false);
}

/* It will only exec or exit, and must leave the state that it shares with its parent alone. */
static void install_in_child_of_vfork(struct installation *installation, const struct call_set *fatal)
{
    struct gate_own_filters filters = gate_own_filters();
    filters.count++;
    filters.are_fatal |=
        !calls_avoid(fatal, USE_RECORDING | USE_OPTIONAL | USE_READING_PROGRAMS | USE_REPORTER);
    if (installation->install(installation))
        gate_set_own_filters(filters);
}

void confinement_install(struct installation *installation)
{
    if (installation->filter && !may_be_accepted(installation->filter))
        return (void)installation->install(installation);
    struct call_set fatal = {0};
    calls_judge(installation->filter, &fatal);
    /* Another thread could be left with its signals blocked. */
    if (installation->is_for_all_threads && shared_now() &&
        filter_judge(installation->filter, SYS_rt_sigprocmask) != VERDICT_ALLOWS)
        call_set_add(&fatal, SYS_rt_sigprocmask);
    /* A child of a bare clone gives up its parent's memory here, while it still can. */
    recording_open();
    if (LOAD_RELAXED(this_process->pid) && !this_process_is_current())
        return install_in_child_of_vfork(installation, &fatal);

    enum agent_hold hold = agent_hold_even_if_idle();
    struct freedoms freedoms = {.was_closed = gate_is_closed(),
                                .had_coarse_clock = LOAD_RELAXED(clock_is_coarse)};
    call_set_copy(&freedoms.forbidden, &gate_forbidden);
    prepare(installation, &fatal);
    if (!installation->install(installation))
        restore(&freedoms);
    agent_release(hold, CAPABILITIES_INHERIT);
}
