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
#include "collect/near_names.h"
#include "confine/filters.h"
#include "outside/attachment.h"
#include "outside/family.h"
#include "outside/host_files.h"
#include "outside/host_planner.h"
#include "outside/launcher.h"
#include "outside/parser.h"
#include "outside/planner_child.h"
#include "outside/symbol_reader.h"
#include "record/recorder.h"
#include "send/libcurl.h"

/* By then the command is under way, and it is worth saving the end of the run the time that libcurl takes. */
#define LIBCURL_AFTER_NS (50 * MILLISECOND_NS)

static struct program {
    struct config config;
    struct collector collector;
    struct family family;
    struct listener listener;
    struct launcher launcher;
    struct attachment attachment;
    bool has_channel; /* the launcher may yet say something */
    bool has_stderr;
    uint64_t libcurl_due_ns; /* or UINT64_MAX */
    uint64_t farewell_ns;    /* once the command has ended and left a daemon; or 0 */
} the_program;

static uint64_t own_cpu_ns(void)
{
    return parsers_cpu_ns() + clock_cpu_ns(CLOCK_PROCESS_CPUTIME_ID);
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

static void after_upload(struct collector *collector)
{
    launcher_note_upload(&the_program.launcher, &collector->modules);
}

static bool keep_refused(const struct upload *upload, const char *reason)
{
    return launcher_keep_refused(&the_program.launcher, upload, reason);
}

/* Like the rest of this program's start, it is no part of what profiling costs from then on. */
static void load_libcurl(struct program *program)
{
    uint64_t before_ns = own_cpu_ns();
    if (!*program->config.output)
        libcurl_load(&(const char *){0});
    program->collector.own_cpu_ns += own_cpu_ns() - before_ns;
    program->libcurl_due_ns = UINT64_MAX;
}

/* Whoever reads the launcher's stderr waits until every copy is closed. */
static void take_leave(struct program *program, bool left_descendants)
{
    if (!left_descendants)
        near_names_warn(true);
    warning_print();
    dup2(STDIN_FILENO, STDERR_FILENO);
    program->has_stderr = false;
    program->farewell_ns = 0;
    if (program->launcher.is_listening)
        launcher_tell_outcome(&program->launcher, &program->collector, left_descendants);
}

static void begin_farewell(struct program *program)
{
    held_queue_due(&program->collector, UINT64_MAX);
    program->farewell_ns = clock_now_ns() + LAUNCH_DAEMON_GRACE_MS * MILLISECOND_NS;
}

static void hear_launcher(struct program *program)
{
    struct launch_news news;
    bool has_news = recv(COLLECTOR_CHANNEL, &news, sizeof news, 0) == sizeof news;
    bool was_parent = program->family.launcher;
    family_note_ends(&program->family, &program->listener);
    program->family.has_outsiders |= program->listener.may_have_overflowed;
    attachment_end(&program->attachment);
    family_end_command(&program->family, has_news ? &news : NULL);
    program->has_channel = false;
    if (has_news && news.ends_family)
        family_end_all(&program->family);
    program->launcher.is_listening = has_news;
    if (has_news)
        begin_farewell(program);
    else if (was_parent)
        take_leave(program, true);
}

/* Under --exec, nobody tells of the command's end. */
static void follow_command(struct program *program)
{
    const struct upload_queue *queue = &program->collector.queue;
    if (program->has_stderr && !program->has_channel && !program->farewell_ns &&
        !family_has_member(&program->family, program->config.settings.run.leader))
        begin_farewell(program);
    else if (program->farewell_ns &&
             (!queue->first || queue->failures || clock_now_ns() >= program->farewell_ns) &&
             family_is_alive(&program->family))
        take_leave(program, true);
}

static void run(struct program *program)
{
    for (uint64_t due_ns = 0;
         (program->has_channel && !program->family.is_over) || family_is_alive(&program->family);) {
        struct pollfd watched[] = {{program->listener.events, POLLIN, 0},
                                   {program->family.events, POLLIN, 0},
                                   {program->has_channel ? COLLECTOR_CHANNEL : -1, POLLIN, 0}};
        uint64_t now_ns = clock_now_ns();
        due_ns = MIN(due_ns, perf_sampler_due_ns(&program->family.sampler));
        struct timespec timeout = clock_timespec(MIN(due_ns - MIN(due_ns, now_ns), 100 * MILLISECOND_NS));
        if (ppoll(watched, ARRAY_LEN(watched), &timeout, NULL) > 0 ||
            perf_sampler_is_open(&program->family.sampler))
            family_note_ends(&program->family, &program->listener);
        if (watched[2].revents) {
            hear_launcher(program);
            due_ns = 0;
            continue;
        }
        if (now_ns >= program->libcurl_due_ns)
            load_libcurl(program);
        family_work(&program->family);
        uint64_t attachment_due_ns = attachment_work(&program->attachment);
        due_ns = collector_work(&program->collector);
        due_ns = MIN(due_ns, attachment_due_ns);
        launcher_update(&program->launcher, &program->collector);
        follow_command(program);
        warning_print();
    }
    held_queue_due(&program->collector, UINT64_MAX);
    upload_queue_finish(&program->collector.queue, &program->config, ENDING_STOP,
                        clock_now_ns() + LAUNCH_GRACE_MS * MILLISECOND_NS);
}

/* The command is waiting to start. */
static void sample_from_start(struct program *program, const struct launch_news *news)
{
    bool shows_kernel =
        news->wants_kernel && perf_sampler_show_kernel(&program->family.sampler, &program->collector.modules);
    if (news->has_no_recorder || shows_kernel)
        family_sample_command(&program->family, news->pid);
    warning_print();
    program->collector.own_cpu_ns = own_cpu_ns();
    send(COLLECTOR_CHANNEL, &(enum notice_kind){NOTICE_READY}, sizeof(enum notice_kind), MSG_NOSIGNAL);
}

static bool start(struct program *program)
{
    struct launch_news news;
    if (recv(COLLECTOR_CHANNEL, &news, sizeof news, 0) != sizeof news)
        return false;
    program->launcher.is_listening = news.launcher;
    if (!config_load(NULL, &program->config))
        return false;
    program->config.settings.run = (struct run){news.run, news.pid};
    program->collector = COLLECTOR_WITH(&host_files, own_cpu_ns);
    program->collector.config = &program->config;
    program->collector.after_upload = after_upload;
    program->collector.queue =
        (struct upload_queue){.serves_family = true, .is_quiet = news.launcher, .keep_refused = keep_refused};
    program->libcurl_due_ns =
        clock_now_ns() + MIN(LIBCURL_AFTER_NS, program->config.settings.interval_ns / 2);
    program->collector.own_cpu_ns = own_cpu_ns();
    const char *secret = program->config.collector.secret;
    program->family =
        (struct family){.collector = &program->collector, .secret = secret, .launcher = news.launcher};
    program->listener =
        (struct listener){.secret = secret, .on_arrival = family_welcome, .context = &program->family};
    program->has_channel = program->has_stderr = true;
    if (news.attach.is_attach)
        return listener_open(&program->listener) &&
               attachment_begin(&program->attachment, &program->family, &news);
    if (!family_open(&program->family, news.pid, news.since_ns, news.cpu_ns) ||
        !listener_open(&program->listener)) {
        warning_post(WARNING_SETTING, "the collector cannot start: %s", strerrordesc_np(errno));
        return false;
    }
    if (launch_waits_for_collector(&news))
        sample_from_start(program, &news);
    return true;
}

int main(void)
{
    symbol_child_run_if_meant();
    planner_child_run_if_meant();
    struct collector_address address;
    const char *variable = getenv(COLLECTOR_VARIABLE);
    if (!variable || !collector_address_parse(variable, &address)) {
        fputs("emberline-collector is started by \"emberline run\" and \"emberline attach\".\n", stderr);
        return 2;
    }
    ignore_signals();
    filters_discover_outside();
    allow_many_descriptors();
    warning_remember_stderr();
    libcurl_note_root();
    /* For the hooks that it runs to measure them. */
    this_thread.is_ignored = true;
    memory_budget_set(MIB);

    bool has_started = start(&the_program);
    if (has_started)
        run(&the_program);
    symbol_reader_stop();
    host_planner_stop();
    char path[sizeof COLLECTOR_SOCKET_FOLDER + COLLECTOR_NAME_MAX_BYTES];
    stpcpy(stpcpy(path, COLLECTOR_SOCKET_FOLDER), address.name);
    unlink(path);
    take_leave(&the_program, false);
    return has_started ? EXIT_SUCCESS : EXIT_FAILURE;
}
