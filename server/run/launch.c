#include "run/launch.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/times.h"
#include "relay.h"
#include "run/child.h"
#include "run/debug_sender.h"
#include "run/folder.h"
#include "run/messages.h"
#include "run/relay_server.h"
#include "run/settings.h"
#include "run/upload_queue.h"
#include "sent.h"

/* How long the server has to take what is left when the command ends. Whoever starts a daemon is waiting
 * to use it, and what is left then is only the profile of its start. */
#define GRACE_US 3000000
#define DAEMON_GRACE_US 500000

/* A command that runs for longer gets its link at the start too. */
#define SHORT_RUN_US 2000000

#define PROBE_TIMEOUT_US 500000

struct relay {
    const struct launch *launch;
    const char *server;
    int64_t start_ms;
    struct relay_server *relay_server;
    struct upload_queue *queue;
    struct debug_sender *debug_sender; /* Or NULL. */
    atomic_bool has_ended;
};

/* The server moves the dates of a wrong clock, by an amount that we know only to within a second or two. */
static const char *link_to(struct arena *arena, const struct client *client, int64_t from_ms,
                           int64_t until_ms, bool moved_dates)
{
    int64_t moved_ms = clock_correction_ms(client_clock_ahead_ms(client)),
            margin_ms = moved_ms || moved_dates ? 2 * SECOND_MS : 0;
    return settings_link(arena, client_shown_server(client), from_ms + moved_ms - margin_ms,
                         until_ms == TIME_MAX_MS ? until_ms : until_ms + moved_ms + margin_ms);
}

static void say_live_link(const struct client *client, int64_t start_ms)
{
    SCOPED_ARENA(arena);
    say("the profile will appear at %s", link_to(&arena, client, start_ms, TIME_MAX_MS, false));
}

static void say_folder(const char *folder, size_t count, const char *server)
{
    SCOPED_ARENA(arena);
    say("%zu upload%s saved; to send: %s", count, plural(count),
        folder_upload_command(&arena, folder, server));
}

static void say_no_profile(const struct launch *launch)
{
    say("no profile was received%s", launch->failed_preflight
                                         ? ""
                                         : "; a process that a signal kills, or that exits by a bare system "
                                           "call as Go does, loses its last interval (see --interval)");
}

static _Noreturn void probe_briefly(struct client *client)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = PROBE_TIMEOUT_US}, NULL);
    GError *error = NULL;
    if (!upload_queue_probe(client, &error))
        say("%s", error->message);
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
    child_exec(launch->command);
}

static void start_child(struct child *child, const struct launch *launch)
{
    if (child_start(child, launch->command))
        return;
    say("running as with --exec, since it cannot start a process: %s", g_strerror(errno));
    g_unsetenv(RELAY_VARIABLE);
    child_exec(launch->command);
}

void launch_with_folder(const struct launch *launch)
{
    const char *folder = settings_variable("EMBERLINE_OUTPUT");
    size_t earlier = folder_count(folder);
    struct child child;
    start_child(&child, launch);
    child_supervise(&child);

    size_t count = folder_count(folder);
    if (child.left_descendants)
        say("processes that it started are still running, and go on writing to %s", folder);
    if (count > earlier)
        say_folder(folder, count - earlier, NULL);
    else if (!child.left_descendants)
        say_no_profile(launch);
    child_imitate_end(&child);
}

static void *probe_server(void *context)
{
    struct relay *relay = context;
    g_autoptr(GError) error = NULL;
    if (!upload_queue_probe(relay->launch->client, &error)) {
        upload_queue_complain(relay->queue, error);
        return NULL;
    }
    g_usleep(SHORT_RUN_US);
    if (!relay->has_ended && !relay->launch->failed_preflight)
        say_live_link(relay->launch->client, relay->start_ms);
    return NULL;
}

static void save(const struct relay *relay, const GPtrArray *unsent)
{
    SCOPED_ARENA(arena);
    g_autoptr(GError) error = NULL;
    const char *folder;
    size_t saved;
    if (!folder_save(&arena, unsent, &folder, &saved, &error))
        say("%zu upload%s lost: %s", unsent->len - saved, plural(unsent->len - saved), error->message);
    if (saved)
        say_folder(folder, saved, relay->server);
}

static void conclude(const struct relay *relay, struct upload_queue_result result, bool left_descendants)
{
    SCOPED_ARENA(arena);
    if (result.turned_away)
        say("the queue was full %zu time%s; a process that ended meanwhile lost its last uploads",
            result.turned_away, plural(result.turned_away));
    if (result.dropped)
        say("%zu upload%s lost: refused by the server, and too many to keep", result.dropped,
            plural(result.dropped));
    if (result.unsent->len) {
        say("the server has not taken %u upload%s", result.unsent->len, plural(result.unsent->len));
        save(relay, result.unsent);
    }
    if (left_descendants)
        say("processes that it started are still running, and now report straight to the server");

    if (!result.stored && !result.unsent->len && !left_descendants) {
        say_no_profile(relay->launch);
        return;
    }
    int64_t until_ms = left_descendants ? TIME_MAX_MS : time_now_ms() + 1;
    say("the profile %s at %s", result.stored ? "is" : "will appear",
        link_to(&arena, relay->launch->client, relay->start_ms, until_ms, result.moved_dates));
}

static bool relay_start(struct relay *relay, GError **error)
{
    if (relay->launch->sends_symbols && !(relay->debug_sender = debug_sender_create(relay->server, error)))
        return false;
    relay->queue = upload_queue_create(relay->server, relay->debug_sender ? debug_sender_note : NULL,
                                       relay->debug_sender, error);
    struct relay_handlers handlers = {upload_queue_take, relay->queue,
                                      relay->debug_sender ? debug_sender_hold : NULL, relay->debug_sender};
    return relay->queue && g_thread_try_new("probe", probe_server, relay, error) &&
           relay_server_start(relay->relay_server, handlers, error);
}

void launch_with_relay(const struct launch *launch)
{

    struct relay relay = {
        .launch = launch, .server = client_server(launch->client), .start_ms = time_now_ms()};
    GError *error = NULL;
    if (!(relay.relay_server = relay_server_create(relay.server, &error))) {
        say("running as with --exec, since it %s", error->message);
        launch_in_place(launch);
    }
    struct child child;
    start_child(&child, launch);
    if (!relay_start(&relay, &error)) {
        relay_server_destroy(relay.relay_server);
        say("processes report straight to the server, since there is no relay: %s", error->message);
        say_live_link(launch->client, relay.start_ms);
        child_supervise(&child);
        child_imitate_end(&child);
    }

    child_supervise(&child);
    relay.has_ended = true;
    int64_t deadline_us = g_get_monotonic_time() + (child.left_descendants ? DAEMON_GRACE_US : GRACE_US);
    relay_server_destroy(relay.relay_server);
    struct upload_queue_result result = upload_queue_finish(relay.queue, deadline_us);
    if (relay.debug_sender)
        debug_sender_finish(relay.debug_sender, deadline_us);
    conclude(&relay, result, child.left_descendants);
    child_imitate_end(&child);
}
