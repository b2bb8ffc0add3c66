/* emberline-collector: profiles the family of a command that `emberline run` has started, until its last
 * process has ended. schema/launch.h says what it starts with. Its settings are the agent's variables. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/warning.h"
#include "outside/family.h"
#include "outside/host_files.h"
#include "record/recorder.h"
#include "send/libcurl.h"

/* How long the server has to take what is left when the command ends. Whoever starts a daemon is waiting to
 * use it, and the collector stays anyway. */
#define GRACE_NS (3 * SECOND_NS)

struct program {
    struct config config;
    struct collector collector;
    struct family family;
    struct listener listener;
    bool has_launcher;
};

static uint64_t own_cpu_ns(void)
{
    return clock_cpu_ns(CLOCK_PROCESS_CPUTIME_ID);
}

/* A service manager signals every process of a service, and the last interval is still to come. */
static void ignore_signals(void)
{
    const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGPIPE,
                           SIGTSTP, SIGTTOU, SIGXFSZ, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        signal(numbers[i], SIG_IGN);
}

static void allow_many_descriptors(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

/* Whoever reads the launcher's stderr waits until every copy is closed. */
static void leave_stderr(void)
{
    warning_print();
    dup2(STDIN_FILENO, STDERR_FILENO);
}

static void send_the_rest(struct program *program)
{
    held_queue_due(&program->collector, UINT64_MAX);
    upload_queue_finish(&program->collector.queue, &program->config, ENDING_STOP, clock_now_ns() + GRACE_NS);
}

static void answer_launcher(struct program *program)
{
    struct launch_outcome outcome = {.left_descendants = family_is_alive(&program->family)};
    if (!outcome.left_descendants)
        send_the_rest(program);
    outcome.delivered = program->collector.queue.stored;
    leave_stderr();
    send(COLLECTOR_CHANNEL, &outcome, sizeof outcome, MSG_NOSIGNAL);
}

static void hear_launcher(struct program *program)
{
    struct launch_news news;
    bool has_news = recv(COLLECTOR_CHANNEL, &news, sizeof news, 0) == sizeof news;
    bool was_parent = program->family.launcher;
    family_note_ends(&program->family, &program->listener);
    family_end_command(&program->family, has_news ? &news : NULL);
    if (has_news)
        answer_launcher(program);
    else if (was_parent)
        leave_stderr();
    program->has_launcher = false;
}

static void run(struct program *program)
{
    for (uint64_t due_ns = 0; program->has_launcher || family_is_alive(&program->family);) {
        struct pollfd watched[] = {{program->listener.events, POLLIN, 0},
                                   {program->family.events, POLLIN, 0},
                                   {program->has_launcher ? COLLECTOR_CHANNEL : -1, POLLIN, 0}};
        uint64_t now_ns = clock_now_ns();
        struct timespec timeout = clock_timespec(MIN(due_ns - MIN(due_ns, now_ns), 100 * MILLISECOND_NS));
        if (ppoll(watched, ARRAY_LEN(watched), &timeout, NULL) > 0)
            family_note_ends(&program->family, &program->listener);
        if (watched[2].revents) {
            hear_launcher(program);
            continue;
        }
        family_work(&program->family);
        due_ns = collector_work(&program->collector);
        warning_print();
    }
    if (program->collector.queue.first || program->collector.held)
        send_the_rest(program);
}

static bool start(struct program *program)
{
    struct launch_news news;
    if (!config_load(NULL, &program->config) || recv(COLLECTOR_CHANNEL, &news, sizeof news, 0) != sizeof news)
        return false;
    program->config.settings.run = (struct run){news.run, news.pid};
    program->collector = COLLECTOR_WITH(&host_files, own_cpu_ns);
    program->collector.config = &program->config;
    program->collector.own_cpu_ns = own_cpu_ns();
    const char *secret = program->config.collector.secret;
    program->family =
        (struct family){.collector = &program->collector, .secret = secret, .launcher = news.launcher};
    program->listener =
        (struct listener){.secret = secret, .on_arrival = family_welcome, .context = &program->family};
    program->has_launcher = true;
    if (family_open(&program->family, news.pid, news.cpu_ns) && listener_open(&program->listener))
        return true;
    warning_post(WARNING_SETTING, "the collector cannot start: %s", strerrordesc_np(errno));
    return false;
}

int main(void)
{
    static struct program program;
    if (!getenv(COLLECTOR_VARIABLE)) {
        fputs("emberline-collector is started by \"emberline run\".\n", stderr);
        return 2;
    }
    ignore_signals();
    allow_many_descriptors();
    warning_remember_stderr();
    libcurl_note_root();
    /* For the hooks that it runs to measure them. */
    this_thread.is_ignored = true;
    memory_budget_set(MIB);

    bool has_started = start(&program);
    if (has_started)
        run(&program);
    char path[sizeof COLLECTOR_SOCKET_FOLDER + COLLECTOR_NAME_MAX_BYTES];
    stpcpy(stpcpy(path, COLLECTOR_SOCKET_FOLDER), program.config.collector.name);
    unlink(path);
    warning_print();
    return has_started ? EXIT_SUCCESS : EXIT_FAILURE;
}
