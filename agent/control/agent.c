/* Starting and stopping: the control functions of emberline.h, and what a load or a fork needs. */
#include "control/agent.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/warning.h"
#include "confine/child.h"
#include "control/confinement.h"
#include "control/fatal_signals.h"
#include "control/fork.h"
#include "control/link.h"
#include "control/recording.h"
#include "control/reporter.h"
#include "control/requests.h"
#include "control/shutdown.h"
#include "control/sources.h"
#include "control/takeover.h"
#include "elf/files.h"
#include "send/libcurl.h"

static struct {
    pthread_mutex_t start_lock;
    bool is_set_up;
} agent = {.start_lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP};

static int start_reporter(void)
{
    recording_set_reporter(REPORTER_THREAD);
    warning_reset(WARNING_UNDELIVERED);
    reporter_prepare(shutdown_on_tls_ready);
    shutdown_begin_run();
    int error = recording_open() ? agent_threads_start(CAPABILITIES_INHERIT) : ENOMEM;
    SOURCES_CALL(after_thread_creation);
    if (error)
        recording_set_reporter(REPORTER_NONE);
    else
        fatal_signals_install();
    return error;
}

static void take_over(void)
{
    int error =
        recording_reporter() == REPORTER_NEEDED && recording_wanted() != WANT_STOP ? start_reporter() : 0;
    if (!error)
        return;
    recording_stop();
    warning_post(WARNING_UNDELIVERED, "stopped: its collector has gone, and it cannot start a thread: %s",
                 strerrordesc_np(error));
    warning_print();
}

void agent_take_over(void)
{
    KEEP_ERRNO;
    if (pthread_mutex_trylock(&agent.start_lock) != 0)
        return;
    take_over();
    pthread_mutex_unlock(&agent.start_lock);
}

enum agent_hold agent_hold(void)
{
    return agent_threads_are_running() ? agent_hold_even_if_idle() : AGENT_NOT_HELD;
}

enum agent_hold agent_hold_even_if_idle(void)
{
    /* The lock refuses a signal handler whose own thread has it. */
    struct timespec deadline = clock_timespec(clock_read_ns(CLOCK_REALTIME) + EXIT_TIMEOUT_NS);
    return pthread_mutex_timedlock(&agent.start_lock, &deadline) == 0 ? AGENT_HELD : AGENT_NOT_HELD;
}

enum agent_hold agent_park(enum agent_hold hold)
{
    KEEP_ERRNO;
    if (hold == AGENT_HELD && agent_threads_are_running() &&
        agent_threads_park(clock_now_ns() + EXIT_TIMEOUT_NS))
        hold = AGENT_PARKED;
    return hold;
}

void agent_release(enum agent_hold hold, enum capability_policy policy)
{
    KEEP_ERRNO;
    int failure = hold == AGENT_PARKED ? agent_threads_start(policy) : 0;
    if (hold != AGENT_NOT_HELD)
        pthread_mutex_unlock(&agent.start_lock);
    /* As after unshare(CLONE_NEWPID). Recording stays on, for the sake of the children. */
    if (failure) {
        warning_post(WARNING_UNDELIVERED,
                     "only this process's children will be profiled, since it cannot start a thread: %s",
                     strerrordesc_np(failure));
        warning_print();
    }
}

void agent_leave_parent(void)
{
    agent.start_lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    if (recording_reporter() == REPORTER_THREAD && reporter_is_stopping()) {
        STORE_RELAXED(recording.is_on, false);
        recording_set_reporter(REPORTER_NONE);
    }
    recording_leave_parent();
}

void agent_start_in_child(void)
{
    if (recording_reporter() == REPORTER_OUTSIDE)
        return;
    reporter_after_fork();
    if (recording_reporter() == REPORTER_THREAD && start_reporter() != 0)
        recording_stop();
}

/* In a plug-in, the static agent would leave its signal handler and hooks dangling at dlclose. */
static void pin_own_code(void)
{
    const struct link_map *own = link_map_at((uintptr_t)pin_own_code);
    if (own && *own->l_name)
        dlopen(own->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

static int set_up_process(const struct config *config)
{
    if (agent.is_set_up)
        return 0;
    if (!recording_set_up(&config->settings, takeover_after_sample))
        return ENOMEM;
    link_configure(&config->collector);
    child_announce = *config->collector.name ? link_announce_program : NULL;
    recording_set_reporter(*config->collector.name ? REPORTER_OUTSIDE : REPORTER_NONE);
    libcurl_note_root();
    pin_own_code();
    shutdown_init();
    fatal_signals_init();
    int error = fork_install_handlers();
    agent.is_set_up = !error;
    return error;
}

/* Sees to it that some collector will answer requests, if the agent has been started. Under the lock. */
static bool is_running(void)
{
    if (!agent.is_set_up || recording_wanted() == WANT_STOP)
        return false;
    recording_check_collector();
    take_over();
    return recording_reporter() == REPORTER_OUTSIDE || agent_threads_are_running();
}

/* A collector outside sends only to the launcher's destination. */
static void leave_collector(uint64_t deadline_ns)
{
    recording_open();
    requests_change(WANT_RELEASE, deadline_ns);
    recording_set_reporter(REPORTER_NEEDED);
}

static int start_afresh(uint64_t deadline_ns)
{
    /* What threads have recorded since they noticed the last stop is thrown away. */
    bool has_run = shared_now();
    if (has_run)
        recording_check_collector();
    if (has_run && recording_reporter() != REPORTER_OUTSIDE)
        reporter_discard();
    recording_want(WANT_RECORDING);
    if (has_run && recording_reporter() == REPORTER_OUTSIDE)
        requests_change(WANT_RECORDING, deadline_ns);

    if (!recording_start())
        return ENOMEM;
    if (recording_reporter() == REPORTER_OUTSIDE)
        return 0;
    files_keep_permanent();
    return start_reporter();
}

static int adopt(struct config *config, bool was_running, uint64_t deadline_ns)
{
    bool has_collector = *config->collector.name;
    int error = set_up_process(config);
    if (!error && !has_collector && recording_reporter() == REPORTER_OUTSIDE)
        leave_collector(deadline_ns);
    if (!error && !recording_configure(&config->settings))
        error = ENOMEM;
    shutdown_configure(config);
    reporter_configure(config);
    if (error || !was_running)
        return error ? error : start_afresh(deadline_ns);
    recording_want(recording_wanted());
    take_over();
    requests_change(recording_wanted(), deadline_ns);
    return 0;
}

static int start(const struct ember_options *options, uint64_t deadline_ns)
{
    if (reporter_is_stopping() && !agent_threads_wait(deadline_ns))
        return -EBUSY;
    bool was_running = is_running();
    if (was_running && !options)
        return 0;

    if (gate_is_closed())
        return -EPERM;
    struct config *config = malloc(sizeof *config);
    if (!config)
        return -ENOMEM;
    if (!config_load(options, config)) {
        free(config);
        return -EINVAL;
    }
    if (!confinement_admits(config)) {
        free(config);
        return -EPERM;
    }
    int error = adopt(config, was_running, deadline_ns);
    if (!error) {
        requests_pin_new_code();
        return 0;
    }
    if (agent.is_set_up && !was_running)
        recording_stop();
    warning_post(WARNING_SETTING, "not started: %s", strerrordesc_np(error));
    return -error;
}

int ember_start(const struct ember_options *options)
{
    KEEP_ERRNO;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&agent.start_lock);
    confinement_discover();
    uint64_t deadline_ns = clock_now_ns() + EXIT_TIMEOUT_NS;
    warning_remember_stderr();
    int result = start(options, deadline_ns);
    if (result != 0)
        warning_print();
    warning_reset(WARNING_SETTING);
    pthread_mutex_unlock(&agent.start_lock);
    pthread_setcancelstate(cancel_state, NULL);
    return result;
}

/* Marks the file that holds this copy of the agent. */
static const struct {
    Elf64_Nhdr header;
    char owner[12];
} note
    __attribute__((section(".note.emberline"), aligned(4), used)) = {{sizeof "Emberline", 0, 1}, "Emberline"};

/* As when a program that has the static library is run with the shared one preloaded. */
static int has_another_copy(struct dl_phdr_info *program, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (size_t i = 0; i < program->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &program->dlpi_phdr[i];
        const void *notes = (const void *)(program->dlpi_addr + segment->p_vaddr);
        const void *found =
            segment->p_type == PT_NOTE ? memmem(notes, segment->p_memsz, &note, sizeof note) : NULL;
        if (found && found != &note)
            return 1;
    }
    return -1; /* Not 0, which would go on to the libraries. */
}

void agent_on_load(bool must_stay_loaded)
{
    registry_init();
    if (must_stay_loaded)
        pin_own_code();
    if (config_is_requested() && dl_iterate_phdr(has_another_copy, NULL) != 1)
        ember_start(NULL);
}

/* Runs a request of the collector, if the agent is running. The lock keeps the sleds in step with a pause. */
static int control(int (*request)(uint64_t deadline_ns), int unless_running)
{
    KEEP_ERRNO;
    uint64_t deadline_ns = clock_now_ns() + EXIT_TIMEOUT_NS;
    struct timespec deadline = clock_timespec(clock_read_ns(CLOCK_REALTIME) + EXIT_TIMEOUT_NS);
    if (pthread_mutex_timedlock(&agent.start_lock, &deadline) != 0)
        return -EAGAIN;
    int result = !is_running() ? unless_running : request ? request(deadline_ns) : 0;
    pthread_mutex_unlock(&agent.start_lock);
    return result;
}

static bool flush_by(uint64_t deadline_ns)
{
    return requests_await_flush(requests_ask_to_flush(), deadline_ns) == FLUSH_DELIVERED;
}

int ember_flush(void)
{
    uint64_t deadline_ns = clock_now_ns() + EXIT_TIMEOUT_NS;
    int result = control(NULL, -ESRCH);
    return result ? result : flush_by(deadline_ns) ? 0 : -EAGAIN;
}

/* The sleds are patched whenever anything is kept. */
static int pause_by(uint64_t deadline_ns)
{
    recording_want(WANT_PAUSE);
    bool is_done = requests_change(WANT_PAUSE, deadline_ns);
    SOURCES_CALL(stop);
    return is_done ? 0 : -EAGAIN;
}

static int resume_by(uint64_t deadline_ns)
{
    SOURCES_CALL(start);
    recording_want(WANT_RECORDING);
    return requests_change(WANT_RECORDING, deadline_ns) ? 0 : -EAGAIN;
}

int ember_pause(void)
{
    return control(pause_by, -ESRCH);
}

int ember_resume(void)
{
    return control(resume_by, -ESRCH);
}

static int stop_outside_by(uint64_t deadline_ns)
{
    if (recording_reporter() != REPORTER_OUTSIDE)
        return 0;
    recording_want(WANT_STOP);
    recording_stop();
    return requests_change(WANT_STOP, deadline_ns) && flush_by(deadline_ns) ? 0 : -EIO;
}

int ember_stop(void)
{
    KEEP_ERRNO;
    int result = recording_reporter() == REPORTER_THREAD ? 0 : control(stop_outside_by, 0);
    if (recording_reporter() == REPORTER_OUTSIDE)
        return result ? -EIO : 0;
    result = shutdown_stop();
    fatal_signals_remove();
    return result;
}
