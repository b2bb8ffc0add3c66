#include "control/shutdown.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/gate.h"
#include "base/kernel.h"
#include "base/warning.h"
#include "control/agent_threads.h"
#include "control/recording.h"
#include "control/reporter.h"
#include "control/requests.h"
#include "control/takeover.h"
#include "record/this_process.h"
#include "send/libcurl.h"

/* The reporter stops this much short of a deadline, to say what is lost. */
#define WARNING_MARGIN_NS (200 * MILLISECOND_NS)
#define LONGEST_ENCODING_NS (60 * SECOND_NS)
/* A host that a signal has killed should not linger, since its other threads run on meanwhile. */
#define DEATH_TIMEOUT_NS (700 * MILLISECOND_NS)
#define LONGEST_ENCODING_AT_DEATH_NS (5 * SECOND_NS)
#define PROGRESS_CHECK_NS (50 * MILLISECOND_NS)
/* A process that has used less of both, and counted nothing, has next to nothing to report: about as much as
 * the loader takes before the agent starts. */
#define NEGLIGIBLE_CPU_NS (2 * MILLISECOND_NS)
#define NEGLIGIBLE_WALL_NS (100 * MILLISECOND_NS)

/* glibc's hook for C++ thread_local destructors. `in_module` is any address in the caller's module. */
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *argument, void *in_module);

static struct {
    atomic_bool posts_by_itself; /* as opposed to a folder, which costs little */
    _Atomic pid_t dying;         /* the process that a signal is ending; a child of fork is not that */
    pid_t in_place;              /* the process that `emberline run --exec` has become, or 0 */
    atomic_bool has_tried_at_exit;
    _Atomic uint64_t exec_deadline_ns;       /* of the last flush before exec, if it failed */
    _Atomic uint64_t since_ns, since_cpu_ns; /* the start, or the last flush before exec */
} ending;

/* A wait for the reporter. Harvesting and encoding take longer for a larger profile, so the timeout runs only
 * after them, or while the reporter makes no progress, as on a lock that the waiting thread holds. */
struct wait {
    uint64_t start_ns, timeout_ns, longest_encoding_ns, deadline_ns;
    uint64_t steps;
    bool is_encoded;
};

static struct wait wait_begin(uint64_t timeout_ns, uint64_t longest_encoding_ns)
{
    uint64_t now_ns = clock_now_ns();
    return (struct wait){.start_ns = now_ns,
                         .timeout_ns = timeout_ns,
                         .longest_encoding_ns = longest_encoding_ns,
                         .deadline_ns = now_ns + timeout_ns,
                         .steps = LOAD_RELAXED(progress_steps)};
}

static uint64_t wait_next_check_ns(const struct wait *wait)
{
    return wait->is_encoded ? wait->deadline_ns : MIN(wait->deadline_ns, clock_now_ns() + PROGRESS_CHECK_NS);
}

static bool wait_goes_on(struct wait *wait)
{
    uint64_t now_ns = clock_now_ns(), encoded_ns = reporter_encoded_ns(),
             steps = LOAD_RELAXED(progress_steps);
    if (wait->is_encoded)
        return now_ns < wait->deadline_ns;
    if ((wait->is_encoded = encoded_ns >= wait->start_ns))
        wait->deadline_ns = encoded_ns + wait->timeout_ns;
    else if (steps != wait->steps)
        wait->deadline_ns = MIN(now_ns, wait->start_ns + wait->longest_encoding_ns) + wait->timeout_ns;
    wait->steps = steps;
    return now_ns < wait->deadline_ns;
}

static int stop(enum ending how, uint64_t timeout_ns, uint64_t longest_encoding_ns)
{
    struct wait wait = wait_begin(timeout_ns, longest_encoding_ns);
    reporter_ask_to_stop(how, timeout_ns - WARNING_MARGIN_NS);
    do {
        if (agent_threads_wait(wait_next_check_ns(&wait)))
            return reporter_delivered_all() ? 0 : -EIO;
    } while (wait_goes_on(&wait));
    warning_post(WARNING_UNDELIVERED, "the last interval could not be delivered: %s",
                 wait.is_encoded ? "sending it took too long" : "the agent could not finish encoding it");
    warning_print();
    return -EIO;
}

int shutdown_stop(void)
{
    return agent_threads_are_running() ? stop(ENDING_STOP, EXIT_TIMEOUT_NS, LONGEST_ENCODING_NS) : 0;
}

static _Noreturn void await_death(void)
{
    for (;;)
        event_sleep(SECOND_NS);
}

bool shutdown_is_dying(void)
{
    pid_t dying = atomic_load(&ending.dying);
    return dying && dying == KERNEL(getpid);
}

/* Without the agent this thread would be dead by now, so it must not end the process in some other way. */
static void yield_to_death(void)
{
    if (shutdown_is_dying())
        await_death();
}

void shutdown_before_death(void)
{
    yield_to_death();
    if (!agent_threads_are_running())
        return;
    pid_t process = getpid();
    if (atomic_exchange(&ending.dying, process) == process)
        await_death();
    if (!LOAD_RELAXED(ending.has_tried_at_exit))
        stop(ENDING_EXIT, DEATH_TIMEOUT_NS, LONGEST_ENCODING_AT_DEATH_NS);
}

static void mark_nothing_to_report(void)
{
    STORE_RELAXED(ending.since_ns, clock_now_ns());
    STORE_RELAXED(ending.since_cpu_ns, clock_cpu_ns(CLOCK_PROCESS_CPUTIME_ID));
}

static bool has_little_to_report(void)
{
    return !LOAD_RELAXED(shared_now()->has_counts) &&
           clock_now_ns() - LOAD_RELAXED(ending.since_ns) < NEGLIGIBLE_WALL_NS &&
           clock_cpu_ns(CLOCK_PROCESS_CPUTIME_ID) - LOAD_RELAXED(ending.since_cpu_ns) < NEGLIGIBLE_CPU_NS;
}

/* With no launcher to wait for the collector, whoever sees this process end may look for its profile at once,
 * or tear down the container that the collector is in. */
static void await_collector(void)
{
    if (ending.in_place && recording_reporter() == REPORTER_OUTSIDE && !gate_is_closed() &&
        recording_wanted() != WANT_STOP && KERNEL(getpid) == ending.in_place &&
        !atomic_exchange(&ending.has_tried_at_exit, true))
        requests_await_flush(requests_ask_to_flush(), clock_now_ns() + EXIT_TIMEOUT_NS);
}

/* As late as can be, so that the host's own exit handlers and destructors are in the profile. It
 * takes no lock: exit may have been called from a signal handler. */
__attribute__((destructor(101))) void shutdown_before_exit(void)
{
    recording_note_departure(DEPARTURE_EXIT);
    await_collector();
    takeover_before_departure();
    if (agent_threads_are_running() && !LOAD_RELAXED(ending.has_tried_at_exit)) {
        stop(ENDING_EXIT, EXIT_TIMEOUT_NS, LONGEST_ENCODING_NS);
        STORE_RELAXED(ending.has_tried_at_exit, true);
    }
    yield_to_death();
}

static void flush_before_exec(void)
{
    /* A search of the PATH is many execs, which must not each wait for a reporter that is stuck. */
    KEEP_ERRNO;
    uint64_t now_ns = clock_now_ns(), deadline_ns = LOAD_RELAXED(ending.exec_deadline_ns);
    bool is_retry = now_ns <= deadline_ns + EXIT_TIMEOUT_NS;
    struct wait wait =
        wait_begin(is_retry ? deadline_ns - MIN(now_ns, deadline_ns) : EXIT_TIMEOUT_NS, LONGEST_ENCODING_NS);
    uint32_t ticket = reporter_ask_to_flush_for_exec(EXIT_TIMEOUT_NS - WARNING_MARGIN_NS);
    enum flush result;
    do
        result = requests_await_flush(ticket, wait_next_check_ns(&wait));
    while (result == FLUSH_PENDING && wait_goes_on(&wait));
    bool is_delivered = result == FLUSH_DELIVERED;
    STORE_RELAXED(ending.exec_deadline_ns, is_delivered ? 0 : is_retry ? deadline_ns : wait.deadline_ns);
    if (!is_delivered)
        warning_post(WARNING_EXEC, "the profile so far could not be delivered, and may now be lost");
    warning_print();
    mark_nothing_to_report();
}

void shutdown_before_exec(void)
{
    recording_note_departure(DEPARTURE_EXEC);
    takeover_before_departure();
    if (agent_threads_are_running() && !has_little_to_report())
        flush_before_exec();
    yield_to_death();
}

static void prepare_for(enum upcoming_event upcoming)
{
    KEEP_ERRNO;
    reporter_prepare_for(upcoming, clock_now_ns() + EXIT_TIMEOUT_NS / 2);
}

/* This also spares each child of a forking server from loading libcurl for itself. */
void shutdown_before_fork(void)
{
    static atomic_bool has_forked;
    if (LOAD_RELAXED(ending.posts_by_itself) && !libcurl_is_loaded() && agent_threads_are_running() &&
        !atomic_exchange(&has_forked, true))
        prepare_for(UPCOMING_FORK);
}

void shutdown_before_new_root(void)
{
    recording_open();
    if (agent_threads_are_running())
        prepare_for(UPCOMING_NEW_ROOT);
}

/* A thread's destructors run before any exit handler, and so before OpenSSL's. */
static void on_exit_of_starter(void *unused)
{
    (void)unused;
    if (agent_threads_are_running() && !libcurl_is_loaded())
        prepare_for(UPCOMING_EXIT);
}

/* A TLS library cleans up in an exit handler of its own, and the last upload must come before that. */
void shutdown_on_tls_ready(void)
{
    static bool is_registered;
    if (!is_registered)
        is_registered = atexit(shutdown_before_exit) == 0;
}

void shutdown_init(void)
{
    const char *run = secure_getenv(RUN_VARIABLE);
    if (run && strstr(run, RUN_IN_PLACE))
        ending.in_place = (pid_t)strtol(strchr(run, ':') + 1, NULL, 10);
    __cxa_thread_atexit_impl(on_exit_of_starter, NULL, &ending);
    at_quick_exit(shutdown_before_exit);
}

void shutdown_configure(const struct config *config)
{
    STORE_RELAXED(ending.posts_by_itself, !*config->output);
}

void shutdown_begin_run(void)
{
    STORE_RELAXED(ending.has_tried_at_exit, false);
    mark_nothing_to_report();
}
