/* Starting and stopping: the control functions of emberline.h, and what a load or a fork needs. */
#include "control/agent.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/warning.h"
#include "collect/harvest.h"
#include "collect/sources.h"
#include "control/fatal_signals.h"
#include "control/fork.h"
#include "control/reporter.h"
#include "control/shutdown.h"
#include "elf/files.h"
#include "send/libcurl.h"
#include "unwind/cancellation.h"

static struct {
    pthread_mutex_t start_lock;
    bool is_set_up;
} agent = {.start_lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP};

static int launch(bool is_paused)
{
    warning_reset(WARNING_UNDELIVERED);
    reporter_prepare(is_paused, shutdown_on_tls_ready);
    shutdown_begin_run();
    int error = agent_threads_start(CAPABILITIES_INHERIT);
    if (!error)
        fatal_signals_install();
    return error;
}

enum agent_hold agent_hold(void)
{
    /* The lock refuses a signal handler whose own thread has it. */
    struct timespec deadline = clock_timespec(clock_read_ns(CLOCK_REALTIME) + EXIT_TIMEOUT_NS);
    return agent_threads_are_running() && pthread_mutex_timedlock(&agent.start_lock, &deadline) == 0
               ? AGENT_HELD
               : AGENT_NOT_HELD;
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
    SOURCES_CALL(after_fork);
    registry_after_fork(LOAD_RELAXED(recording.is_on) && !reporter_is_stopping());
}

void agent_start_in_child(void)
{
    reporter_after_fork();
    if (LOAD_RELAXED(recording.is_on) && launch(reporter_is_paused()) != 0)
        registry_set_recording(false);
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
    registry_init();
    recording.mode = config->mode;
    recording.period_ns = SECOND_NS / config->rate_hz;
    walk_init();
    cancellation_init();
    files_keep_permanent();
    STORE_RELAXED(recording.records_targets, config->records_targets && config->mode != MODE_SAMPLE);
    sources_init(config);
    libcurl_note_root();
    pin_own_code();
    shutdown_init();
    fatal_signals_init();
    int error = fork_install_handlers();
    agent.is_set_up = !error;
    return error;
}

static int start_afresh(struct config *config)
{
    memory_budget_set(config_recording_bytes(config));
    int error = set_up_process(config);
    reporter_configure(config);
    if (!error) {
        SOURCES_CALL(start);
        /* What threads recorded before they noticed the last stop. */
        harvest_all(&(struct harvester){0}, NULL, false);
        /* The supervisor waits for this lock, so that a stop cannot overtake the start. */
        registry_lock();
        error = launch(false);
        SOURCES_CALL(before_recording);
        CRITICAL_SECTION(section);
        registry_set_recording(!error);
        registry_unlock();
        if (!error)
            registry_join(NULL);
    }
    if (error) {
        SOURCES_CALL(stop);
        warning_post(WARNING_SETTING, "not started: %s", strerrordesc_np(error));
    }
    return -error;
}

static int start(const struct ember_options *options, uint64_t deadline_ns)
{
    if (reporter_is_stopping() && !agent_threads_wait(deadline_ns))
        return -EBUSY;
    bool is_running = agent_threads_are_running();
    if (is_running && !options)
        return 0;

    struct config *config = malloc(sizeof *config);
    if (!config)
        return -ENOMEM;
    if (!config_load(options, config)) {
        free(config);
        return -EINVAL;
    }
    shutdown_configure(config);
    if (!is_running)
        return start_afresh(config);
    reporter_configure(config);
    reporter_catch_up(deadline_ns);
    return 0;
}

int ember_start(const struct ember_options *options)
{
    KEEP_ERRNO;
    int cancel_state;
    uint64_t deadline_ns = clock_now_ns() + EXIT_TIMEOUT_NS;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&agent.start_lock);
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

int ember_flush(void)
{
    KEEP_ERRNO;
    if (!agent_threads_are_running())
        return -ESRCH;
    enum flush result = reporter_await_flush(reporter_ask_to_flush(), clock_now_ns() + EXIT_TIMEOUT_NS);
    return result == FLUSH_DELIVERED ? 0 : -EAGAIN;
}

static int set_paused(bool is_paused)
{
    KEEP_ERRNO;
    if (!agent_threads_are_running())
        return -ESRCH;
    return reporter_set_paused(is_paused, clock_now_ns() + EXIT_TIMEOUT_NS) ? 0 : -EAGAIN;
}

int ember_pause(void)
{
    return set_paused(true);
}

int ember_resume(void)
{
    return set_paused(false);
}

int ember_stop(void)
{
    KEEP_ERRNO;
    int result = shutdown_stop();
    fatal_signals_remove();
    return result;
}
