#include "farewell.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/notice.h"
#include "crew.h"
#include "record/roster.h"
#include "report/libcurl.h"
#include "report/progress.h"
#include "report/reporter.h"

/* The reporter stops this much short of a deadline, to say what is lost. */
#define LAST_WORDS_NS (200 * MILLISECOND_NS)
#define LONGEST_ENCODING_NS (60 * SECOND_NS)
#define PROGRESS_CHECK_NS (50 * MILLISECOND_NS)
/* A process that has used less of both, and counted nothing, has next to nothing to report: about as
 * much as the loader takes before the agent starts. */
#define TRIFLING_CPU_NS (2 * MILLISECOND_NS)
#define TRIFLING_WALL_NS (100 * MILLISECOND_NS)

/* glibc's hook for C++ thread_local destructors. `in_module` is any address in the caller's module. */
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *argument, void *in_module);

static struct {
    atomic_bool posts_by_itself; /* as opposed to a folder or a relay, which cost little */
    bool is_preloaded;
    atomic_bool has_tried_at_exit;
    _Atomic uint64_t exec_deadline_ns;       /* of the last flush before exec, if it failed */
    _Atomic uint64_t since_ns, since_cpu_ns; /* the start, or the last flush before exec */
} farewell;

/* A wait for the reporter. Harvesting and encoding take as long as the profile is large, so patience runs out
 * only after them, or while the reporter stands still, as on a lock that the waiting thread holds. */
struct wait {
    uint64_t start_ns, patience_ns, deadline_ns;
    uint64_t steps;
    bool is_encoded;
};

static struct wait wait_begin(uint64_t patience_ns)
{
    uint64_t now_ns = clock_now_ns();
    return (struct wait){now_ns, patience_ns, now_ns + patience_ns, PEEK(progress_steps), false};
}

static uint64_t wait_next_check_ns(const struct wait *wait)
{
    return wait->is_encoded ? wait->deadline_ns : MIN(wait->deadline_ns, clock_now_ns() + PROGRESS_CHECK_NS);
}

static bool wait_goes_on(struct wait *wait)
{
    uint64_t now_ns = clock_now_ns(), encoded_ns = reporter_encoded_ns(), steps = PEEK(progress_steps);
    if (wait->is_encoded)
        return now_ns < wait->deadline_ns;
    if ((wait->is_encoded = encoded_ns >= wait->start_ns))
        wait->deadline_ns = encoded_ns + wait->patience_ns;
    else if (steps != wait->steps)
        wait->deadline_ns = MIN(now_ns, wait->start_ns + LONGEST_ENCODING_NS) + wait->patience_ns;
    wait->steps = steps;
    return now_ns < wait->deadline_ns;
}

int farewell_stop(void)
{
    if (!crew_is_running())
        return 0;
    struct wait wait = wait_begin(PATIENCE_NS);
    reporter_ask_to_stop(PATIENCE_NS - LAST_WORDS_NS);
    do {
        if (crew_wait(wait_next_check_ns(&wait)))
            return reporter_delivered_all() ? 0 : -EIO;
    } while (wait_goes_on(&wait));
    notice_post(NOTICE_UNDELIVERED, "the last interval could not be delivered: %s",
                wait.is_encoded ? "sending it took too long" : "the agent could not finish encoding it");
    notice_print();
    return -EIO;
}

static void start_counting_trifles(void)
{
    POKE(farewell.since_ns, clock_now_ns());
    POKE(farewell.since_cpu_ns, clock_read_ns(CLOCK_PROCESS_CPUTIME_ID));
}

static bool has_only_trifles(void)
{
    return !PEEK(roster.has_counts) && clock_now_ns() - PEEK(farewell.since_ns) < TRIFLING_WALL_NS &&
           clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - PEEK(farewell.since_cpu_ns) < TRIFLING_CPU_NS;
}

/* Loading libcurl would make each of a script's small commands take ten times as long. */
static bool leaves_without_a_word(void)
{
    return farewell.is_preloaded && PEEK(farewell.posts_by_itself) && !libcurl_is_loaded() &&
           has_only_trifles();
}

/* As late as can be, so that the host's own exit handlers and destructors are in the profile. It
 * takes no lock: exit may have been called from a signal handler. */
__attribute__((destructor(101))) void farewell_before_exit(void)
{
    if (!crew_is_running() || leaves_without_a_word() || PEEK(farewell.has_tried_at_exit))
        return;
    farewell_stop();
    POKE(farewell.has_tried_at_exit, true);
}

void farewell_before_exec(void)
{
    if (!crew_is_running() || has_only_trifles())
        return;
    /* A search of the PATH is many execs, which must not each wait for a server that is away. */
    int error = errno;
    uint64_t now_ns = clock_now_ns(), deadline_ns = PEEK(farewell.exec_deadline_ns);
    bool is_retry = now_ns <= deadline_ns + PATIENCE_NS;
    struct wait wait = wait_begin(is_retry ? deadline_ns - MIN(now_ns, deadline_ns) : PATIENCE_NS);
    uint64_t ticket = reporter_ask_to_flush();
    enum flush result;
    do
        result = reporter_await_flush(ticket, wait_next_check_ns(&wait));
    while (result == FLUSH_PENDING && wait_goes_on(&wait));
    bool is_delivered = result == FLUSH_DELIVERED;
    POKE(farewell.exec_deadline_ns, is_delivered ? 0 : is_retry ? deadline_ns : wait.deadline_ns);
    if (!is_delivered) {
        notice_post(NOTICE_EXEC, "the profile so far could not be delivered, and may now be lost");
        notice_print();
    }
    start_counting_trifles();
    errno = error;
}

static void foresee(enum foresight foresight)
{
    int error = errno;
    reporter_foresee(foresight, clock_now_ns() + PATIENCE_NS / 2);
    errno = error;
}

/* This also spares each child of a forking server from loading libcurl for itself. */
void farewell_before_fork(void)
{
    static atomic_bool has_forked;
    if (PEEK(farewell.posts_by_itself) && !libcurl_is_loaded() && crew_is_running() &&
        !atomic_exchange(&has_forked, true))
        foresee(FORESEE_EXIT_OR_FORK);
}

void farewell_before_new_root(void)
{
    if (crew_is_running())
        foresee(FORESEE_NEW_ROOT);
}

/* A thread's destructors run before any exit handler, and so before OpenSSL's. */
static void on_exit_of_starter(void *unused)
{
    (void)unused;
    if (crew_is_running() && !libcurl_is_loaded() && !leaves_without_a_word())
        foresee(FORESEE_EXIT_OR_FORK);
}

/* A TLS library cleans up in an exit handler of its own, and the last upload must come before that. */
void farewell_on_tls_ready(void)
{
    static bool is_registered;
    if (!is_registered)
        is_registered = atexit(farewell_before_exit) == 0;
}

void farewell_init(void)
{
    const char *preloads = getenv("LD_PRELOAD");
    farewell.is_preloaded = preloads && strstr(preloads, "libemberline");
    __cxa_thread_atexit_impl(on_exit_of_starter, NULL, &farewell);
    at_quick_exit(farewell_before_exit);
}

void farewell_configure(const struct config *config)
{
    POKE(farewell.posts_by_itself, !*config->output && !*config->relay.name);
}

void farewell_begin_run(void)
{
    POKE(farewell.has_tried_at_exit, false);
    start_counting_trifles();
}
