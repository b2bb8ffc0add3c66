#include "run/launch.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/times.h"
#include "run/child.h"
#include "run/folder.h"
#include "run/messages.h"
#include "run/settings.h"
#include "sent.h"

/* A command that runs for longer gets its link at the start too. */
#define SHORT_RUN_US 2000000

#define PROBE_TIMEOUT_US 500000

struct launched {
    const struct launch *launch;
    int64_t start_ms;
    atomic_bool has_ended;
};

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

static void say_folder(const char *folder, size_t count, const char *server)
{
    SCOPED_ARENA(arena);
    say("%zu upload%s saved; to send: %s", count, plural(count),
        folder_upload_command(&arena, folder, server));
}

/* Asks the server whether it would take an upload from this client, and stores nothing. */
static bool probe(struct client *client)
{
    /* It meets every check that an upload does, and is then refused for its parameter. A refused body would
     * show in the server's log. */
    g_autoptr(GError) answer = NULL;
    if (client_post(client, "profiles?format=text&from=probe", NULL, "", 0, &answer) ||
        answer->code == FAILURE_PROFILE)
        return true;
    if (answer->code != FAILURE_UNAVAILABLE)
        g_prefix_error(&answer, "%s refuses uploads: ", client_shown_server(client));
    say("%s", answer->message);
    return false;
}

static bool start_collector(struct collector *collector, const struct launch *launch, bool is_detached)
{
    g_autoptr(GError) error = NULL;
    const char *destination =
        launch->client ? client_server(launch->client) : settings_variable("EMBERLINE_OUTPUT");
    if (collector_start(collector, destination, is_detached, &error))
        return true;
    say("each process will report for itself, since there is no collector: %s", error->message);
    return false;
}

static _Noreturn void probe_briefly(struct client *client)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = PROBE_TIMEOUT_US}, NULL);
    probe(client);
    _exit(EXIT_SUCCESS);
}

/* Another process tries the server, so that no socket of libcurl's reaches the command, and no look-up of
 * a name outlasts the timer. */
void launch_in_place(const struct launch *launch)
{
    if (launch->client && !launch->failed_preflight)
        say_live_link(launch->client, time_now_ms());
    pid_t prober = launch->client ? fork() : -1;
    if (prober == 0)
        probe_briefly(launch->client);
    int status;
    if (prober > 0 && waitpid(prober, &status, 0) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        say("%s is not answering yet", client_shown_server(launch->client));

    /* The kernel kills a container's other processes with the first, which would also inherit the collector.
     */
    struct collector collector;
    struct rusage usage;
    if (getpid() != 1 && start_collector(&collector, launch, true) && getrusage(RUSAGE_SELF, &usage) == 0) {
        prctl(PR_SET_PTRACER, collector.pid);
        collector_tell(&collector, &(struct launch_news){
                                       .pid = getpid(), .run = child_run(), .cpu_ns = child_cpu_ns(&usage)});
    }
    child_exec(launch->command);
}

static void *probe_server(void *context)
{
    struct launched *launched = context;
    if (!probe(launched->launch->client))
        return NULL;
    g_usleep(SHORT_RUN_US);
    if (!launched->has_ended && !launched->launch->failed_preflight)
        say_live_link(launched->launch->client, launched->start_ms);
    return NULL;
}

static void conclude(const struct launched *launched, const struct launch_outcome *outcome)
{
    SCOPED_ARENA(arena);
    struct client *client = launched->launch->client;
    if (outcome->left_descendants)
        say("processes that it started are still running, and are still being profiled");
    if (!client)
        say_folder(settings_variable("EMBERLINE_OUTPUT"), outcome->delivered, NULL);
    else
        say("the profile %s at %s", outcome->delivered ? "is" : "will appear",
            link_to(&arena, client, launched->start_ms,
                    outcome->left_descendants ? TIME_MAX_MS : time_now_ms() + 1));
}

void launch_beside(const struct launch *launch)
{
    struct launched launched = {.launch = launch, .start_ms = time_now_ms()};
    struct collector collector;
    struct child child;
    bool has_collector = start_collector(&collector, launch, false);
    if (!child_start(&child, launch->command, has_collector ? &collector : NULL)) {
        say("running as with --exec, since it cannot start a process: %s", g_strerror(errno));
        g_unsetenv(COLLECTOR_VARIABLE);
        child_exec(launch->command);
    }
    if (launch->client)
        g_thread_try_new("probe", probe_server, &launched, NULL);

    child_supervise(&child);
    launched.has_ended = true;
    struct launch_outcome outcome = {0};
    if (has_collector)
        collector_tell(&collector, &(struct launch_news){.pid = child.pid,
                                                         .cpu_ns = child.cpu_ns,
                                                         .has_exited = WIFEXITED(child.status)});
    if (has_collector && !collector_await(&collector, &outcome))
        say("the collector has gone, and what it had not sent is lost");
    conclude(&launched, &outcome);
    child_imitate_end(&child);
}
