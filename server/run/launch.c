#include "run/launch.h"

#include <debug_cache.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/times.h"
#include "run/child.h"
#include "run/debug_prefetch.h"
#include "run/messages.h"
#include "run/notices.h"
#include "run/settings.h"
#include "sent.h"
#include "spool.h"

/* A command that runs for longer gets its link at the start too. */
#define SHORT_RUN_US 2000000

#define PROBE_TIMEOUT_US 500000

/* As for any other mistake in the options. */
#define EXIT_NO_MATCH 2

struct launched {
    const struct launch *launch;
    int64_t start_ms;
    struct notices notices;
    atomic_bool has_ended;
};

void launch_reserve_standard_descriptors(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
}

/* The server moves the dates of a wrong clock, by an amount that we know only to within a second or two. */
static const char *link_to(struct arena *arena, const struct client *client, int64_t from_ms,
                           int64_t until_ms)
{
    int64_t moved_ms = clock_correction_ms(client_clock_ahead_ms(client)),
            margin_ms = moved_ms ? 2 * SECOND_MS : 0;
    return settings_link(arena, client_shown_server(client), from_ms + moved_ms - margin_ms,
                         until_ms == TIME_MAX_MS ? until_ms : until_ms + moved_ms + margin_ms);
}

static void say_live_link(const struct client *client, int64_t start_ms)
{
    SCOPED_ARENA(arena);
    say("the profile will appear at %s", link_to(&arena, client, start_ms, TIME_MAX_MS));
}

/* Asks the server whether it would take an upload from this client, and stores nothing. */
static bool probe(struct client *client, struct notices *notices)
{
    /* It meets every check that an upload does, and is then refused for its parameter. A refused body would
     * show in the server's log. */
    g_autoptr(GError) answer = NULL;
    if (client_post(client, "profiles?format=text&from=probe", NULL, "", 0, &answer) ||
        answer->code == FAILURE_PROFILE)
        return true;
    if (answer->code != FAILURE_UNAVAILABLE)
        g_prefix_error(&answer, "%s refuses uploads: ", client_shown_server(client));
    notices_complain(notices, answer->message);
    return false;
}

/* This process may itself be under another launcher, whose collector would count the command's time too. */
static void stop_own_agent(void)
{
    int (*stop)(void) = dlsym(RTLD_DEFAULT, "ember_stop");
    if (stop)
        stop();
}

static const char *destination_of(const struct launch *launch)
{
    return launch->client ? client_server(launch->client) : settings_variable("EMBERLINE_OUTPUT");
}

static bool start_collector(struct collector *collector, const struct launch *launch, bool is_detached)
{
    g_autoptr(GError) error = NULL;
    if (collector_start(collector, destination_of(launch), is_detached, &error)) {
        collector->has_no_recorder = launch->has_no_recorder;
        collector->wants_kernel = launch->wants_kernel;
        return true;
    }
    say("each process will report for itself, since there is no collector: %s", error->message);
    return false;
}

/* The kernel kills a container's other processes with the first, so a collector could not report the death of
 * that one, or of the one child that a small init such as tini waits for. */
static bool ends_container(void)
{
    g_autofree char *first = NULL;
    if (getppid() != 1 || !g_file_get_contents("/proc/1/comm", &first, NULL, NULL))
        return getpid() == 1;
    return g_str_has_prefix(first, "tini") || strcmp(first, "docker-init\n") == 0 ||
           strcmp(first, "dumb-init\n") == 0 || strcmp(first, "catatonit\n") == 0 ||
           strcmp(first, "podman-init\n") == 0;
}

static _Noreturn void probe_briefly(struct client *client)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = PROBE_TIMEOUT_US}, NULL);
    probe(client, &(struct notices){0});
    _exit(EXIT_SUCCESS);
}

/* Another process tries the server, so that no socket of libcurl's reaches the command, and no look-up of
 * a name outlasts the timer. */
void launch_in_place(const struct launch *launch)
{
    stop_own_agent();
    debug_prefetch_for_command(launch->command);
    if (launch->client && !launch->failed_preflight)
        say_live_link(launch->client, time_now_ms());
    pid_t prober = launch->client ? fork() : -1;
    if (prober == 0)
        probe_briefly(launch->client);
    int status;
    if (prober > 0 && waitpid(prober, &status, 0) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        say("%s is not answering yet", client_shown_server(launch->client));

    struct collector collector;
    struct rusage usage;
    if (!ends_container() && start_collector(&collector, launch, true) &&
        getrusage(RUSAGE_SELF, &usage) == 0) {
        prctl(PR_SET_PTRACER, collector.pid);
        collector_begin(&collector, (struct launch_news){
                                        .pid = getpid(), .run = child_run(), .cpu_ns = child_cpu_ns(&usage)});
    }
    child_exec(launch->command);
}

static void *probe_server(void *context)
{
    struct launched *launched = context;
    if (!probe(launched->launch->client, &launched->notices))
        return NULL;
    g_usleep(SHORT_RUN_US);
    if (!launched->has_ended && !launched->launch->failed_preflight)
        say_live_link(launched->launch->client, launched->start_ms);
    return NULL;
}

/* `server` may be NULL. */
static void say_folder(const char *folder, uint64_t count, const char *server)
{
    SCOPED_ARENA(arena);
    const char *option = server ? arena_printf(&arena, "--url %s ", shell_word(&arena, server)) : "";
    say("%" PRIu64 " upload%s saved; to send: emberline upload %s%s/*.ember", count, plural(count), option,
        shell_word(&arena, folder));
}

static void say_spool(uint64_t count, const char *server)
{
    SCOPED_ARENA(arena);
    const char *folder = settings_variable(SPOOL_VARIABLE), *temporary = g_getenv("TMPDIR");
    if (!folder && temporary && g_path_is_absolute(temporary))
        folder = temporary;
    say("%" PRIu64 " upload%s saved; to send: %semberline upload --spool --url %s", count, plural(count),
        folder ? arena_printf(&arena, SPOOL_VARIABLE "=%s ", shell_word(&arena, folder)) : "",
        shell_word(&arena, server));
}

static void say_what_is_left(const struct launch_outcome *outcome, const char *server)
{
    uint64_t untaken = outcome->spooled + outcome->saved;
    if (outcome->lost)
        say("%" PRIu64 " upload%s lost: %s", outcome->lost, plural(outcome->lost),
            outcome->error ? g_strerror(outcome->error) : "there were too many to keep");
    if (untaken && server)
        say("the server has not taken %" PRIu64 " upload%s", untaken, plural(untaken));
    if (outcome->saved)
        say_folder(outcome->folder, outcome->saved, server);
    if (outcome->spooled && server)
        say_spool(outcome->spooled, server);
    if (outcome->left_descendants)
        say("processes that it started are still running, and are still being profiled");
}

/* With no outcome, the processes have reported for themselves, and some may still be doing so. */
static void conclude(const struct launched *launched, const struct launch_outcome *outcome)
{
    SCOPED_ARENA(arena);
    struct client *client = launched->launch->client;
    const char *folder = settings_variable("EMBERLINE_OUTPUT");
    if (outcome)
        say_what_is_left(outcome, client ? client_server(client) : NULL);
    bool is_open = !outcome || outcome->left_descendants;
    if (!is_open && !outcome->made)
        say("no profile was received");
    else if (client)
        say("the profile %s at %s", outcome && outcome->delivered ? "is" : "will appear",
            link_to(&arena, client, launched->start_ms, is_open ? TIME_MAX_MS : time_now_ms() + 1));
    else if (outcome && outcome->delivered)
        say_folder(folder, outcome->delivered, NULL);
    else if (is_open)
        say("uploads go to %s", folder);
}

/* Each module that waits for its debug file to be sent holds a descriptor. The command has its limit already.
 */
static void allow_many_descriptors(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static void listen_to(struct launched *launched, const struct collector *collector)
{
    const struct launch *launch = launched->launch;
    struct notices *notices = &launched->notices;
    g_autoptr(GError) error = NULL;
    allow_many_descriptors();
    notices->collector = collector;
    notices->destination =
        launch->client ? client_shown_server(launch->client) : settings_variable("EMBERLINE_OUTPUT");
    if (launch->client && launch->sends_symbols &&
        !(notices->debug_sender = debug_sender_create(client_server(launch->client), &error)))
        say("no debug information will be sent: %s", error->message);
    g_clear_error(&error);
    if (debuginfod_is_wanted() &&
        !(notices->debug_fetcher = debug_fetcher_create(notices->debug_sender, &error)))
        say("debuginfod is not used: %s", error->message);
    notices_start(notices);
}

static const struct launch_outcome *finish(struct notices *notices, const struct child *child)
{
    int64_t end_us = g_get_monotonic_time();
    collector_tell(notices->collector, &(struct launch_news){.pid = child->pid,
                                                             .cpu_ns = child->cpu_ns,
                                                             .has_exited = WIFEXITED(child->status),
                                                             .ends_family = getpid() == 1});
    const struct launch_outcome *outcome = notices_await_outcome(notices);
    int64_t grace_ms = outcome && outcome->left_descendants ? LAUNCH_DAEMON_GRACE_MS : LAUNCH_GRACE_MS;
    int64_t deadline_us = end_us + grace_ms * G_TIME_SPAN_MILLISECOND;
    if (notices->debug_fetcher)
        debug_fetcher_finish(notices->debug_fetcher, deadline_us);
    if (notices->debug_sender)
        debug_sender_finish(notices->debug_sender, deadline_us);
    return outcome;
}

void launch_beside(const struct launch *launch)
{
    stop_own_agent();
    debug_prefetch_for_command(launch->command);
    struct launched launched = {.launch = launch, .start_ms = time_now_ms()};
    struct collector collector;
    struct child child;
    bool has_collector = start_collector(&collector, launch, false);
    if (!child_start(&child, launch->command, has_collector ? &collector : NULL)) {
        say("running as with --exec, since it cannot start a process: %s", g_strerror(errno));
        g_unsetenv(COLLECTOR_VARIABLE);
        child_exec(launch->command);
    }
    if (has_collector)
        listen_to(&launched, &collector);
    if (launch->client)
        g_thread_try_new("probe", probe_server, &launched, NULL);

    child_supervise(&child);
    launched.has_ended = true;
    const struct launch_outcome *outcome = has_collector ? finish(&launched.notices, &child) : NULL;
    conclude(&launched, outcome);
    if (outcome && outcome->has_unmatched_pins && child.status == 0)
        _exit(EXIT_NO_MATCH);
    child_imitate_end(&child);
}

/* The collector leaves by itself after the duration, or if the process ends or cannot be profiled. It then
 * hangs up. */
static void await_end_of_attachment(const struct collector *collector, const sigset_t *signals)
{
    struct pollfd watched[] = {{collector->channel, POLLRDHUP, 0},
                               {signalfd(-1, signals, SFD_CLOEXEC), POLLIN, 0}};
    TEMP_FAILURE_RETRY(poll(watched, G_N_ELEMENTS(watched), -1));
}

void launch_attached(const struct launch *launch, const struct attachment *attachment)
{
    debug_prefetch_for_process(attachment->pid);
    struct launched launched = {.launch = launch, .start_ms = time_now_ms()};
    struct collector collector;
    g_autoptr(GError) error = NULL;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    if (!collector_start(&collector, destination_of(launch), false, &error)) {
        say("%s", error->message);
        _exit(EXIT_FAILURE);
    }
    collector_tell(&collector, &(struct launch_news){.pid = attachment->pid,
                                                     .launcher = getpid(),
                                                     .wants_kernel = launch->wants_kernel,
                                                     .attach = attachment->options});
    listen_to(&launched, &collector);
    if (launch->client)
        g_thread_try_new("probe", probe_server, &launched, NULL);

    await_end_of_attachment(&collector, &signals);
    launched.has_ended = true;
    const struct launch_outcome *outcome = finish(&launched.notices, &(struct child){.pid = attachment->pid});
    if (outcome && outcome->made)
        conclude(&launched, outcome);
    _exit(!outcome || !outcome->made    ? EXIT_FAILURE
          : outcome->has_unmatched_pins ? EXIT_NO_MATCH
                                        : EXIT_SUCCESS);
}
