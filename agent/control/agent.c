/* Starting and stopping: the control functions of emberline.h, and the host's start and forks. */
#include "control/agent.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/config.h"
#include "base/warning.h"
#include "collect/harvest.h"
#include "control/reporter.h"
#include "control/shutdown.h"
#include "elf/files.h"
#include "interpose/forks.h"
#include "interpose/rebind.h"
#include "record/this_thread.h"
#include "send/libcurl.h"
#include "sources/cpu/cpu_timer.h"
#include "sources/heap/heap.h"
#include "sources/patch/patch.h"
#include "threads/registry.h"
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
    return agent_threads_start(CAPABILITIES_INHERIT);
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
    int error = errno;
    if (hold == AGENT_HELD && agent_threads_are_running() &&
        agent_threads_park(clock_now_ns() + EXIT_TIMEOUT_NS))
        hold = AGENT_PARKED;
    errno = error;
    return hold;
}

void agent_release(enum agent_hold hold, enum capability_policy policy)
{
    int error = errno, failure = hold == AGENT_PARKED ? agent_threads_start(policy) : 0;
    if (hold != AGENT_NOT_HELD)
        pthread_mutex_unlock(&agent.start_lock);
    /* As after unshare(CLONE_NEWPID). Recording stays on, for the sake of the children. */
    if (failure) {
        warning_post(WARNING_UNDELIVERED,
                     "only this process's children will be profiled, since it cannot start a thread: %s",
                     strerrordesc_np(failure));
        warning_print();
    }
    errno = error;
}

static void leave_parent(void)
{
    agent.start_lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    heap_after_fork();
    registry_after_fork(LOAD_RELAXED(registry.is_recording) && !reporter_is_stopping());
}

static void start_in_child(void)
{
    reporter_after_fork();
    if (LOAD_RELAXED(registry.is_recording) && launch(reporter_is_paused()) != 0)
        registry_set_recording(false);
}

/* Linked statically into a plug-in, the agent would leave its signal handler and hooks dangling at dlclose.
 */
static void pin_own_code(void)
{
    struct dl_find_object own;
    if (_dl_find_object((void *)pin_own_code, &own) == 0 && *own.dlfo_link_map->l_name)
        dlopen(own.dlfo_link_map->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

static int set_up_process(const struct config *config)
{
    if (agent.is_set_up)
        return 0;
    registry_init();
    registry.mode = config->mode;
    walk_init();
    cancellation_init();
    files_keep_permanent();
    if (config->mode != MODE_SAMPLE) {
        STORE_RELAXED(registry.records_targets, config->records_targets);
        sleds_load();
    }
    libcurl_note_root();
    pin_own_code();
    shutdown_init();
    int error = forks_watch(leave_parent, start_in_child);
    agent.is_set_up = !error;
    return error;
}

static int start_afresh(struct config *config)
{
    memory_budget_set(config_recording_bytes(config));
    int error = set_up_process(config);
    uint64_t period_ns = SECOND_NS / config->rate_hz;
    reporter_configure(config);
    if (!error) {
        patch_update(true);
        /* What threads recorded before they noticed the last stop. */
        harvest_all(&(struct harvester){0}, NULL, false);
        /* The crew waits for this lock, so that a stop cannot overtake the start. */
        registry_lock();
        error = launch(false);
        cpu_timer_init(period_ns);
        struct critical_section section = critical_section_begin();
        registry_set_recording(!error);
        registry_unlock();
        if (!error)
            registry_join(NULL);
        critical_section_end(&section);
    }
    if (error) {
        patch_update(false);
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
    int error = errno, cancel_state;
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
    errno = error;
    return result;
}

/* Marks the file that holds this copy of the agent. */
static const struct {
    Elf64_Nhdr header;
    char owner[12];
} note
    __attribute__((section(".note.emberline"), aligned(4), used)) = {{sizeof "Emberline", 0, 1}, "Emberline"};

static int find_other_note(struct dl_phdr_info *program, size_t size, void *is_found)
{
    (void)size;
    for (const Elf64_Phdr *segment = program->dlpi_phdr; segment < program->dlpi_phdr + program->dlpi_phnum;
         segment++) {
        const void *notes = (const void *)(program->dlpi_addr + segment->p_vaddr);
        const void *found =
            segment->p_type == PT_NOTE ? memmem(notes, segment->p_memsz, &note, sizeof note) : NULL;
        *(bool *)is_found |= found && found != &note;
    }
    return 1;
}

/* As when a program that has the static library is run with the shared one preloaded. */
static bool program_has_another_copy(void)
{
    bool is_found = false;
    dl_iterate_phdr(find_other_note, &is_found);
    return is_found;
}

__attribute__((constructor(101))) static void on_start_of_host(void)
{
    registry_init();
    if (rebind_all())
        pin_own_code();
    if (config_is_requested() && !program_has_another_copy())
        ember_start(NULL);
}

static int flush(void)
{
    enum flush result = reporter_await_flush(reporter_ask_to_flush(), clock_now_ns() + EXIT_TIMEOUT_NS);
    return result == FLUSH_DELIVERED ? 0 : -EAGAIN;
}

static int pause_recording(void)
{
    return reporter_set_paused(true, clock_now_ns() + EXIT_TIMEOUT_NS) ? 0 : -EAGAIN;
}

static int resume_recording(void)
{
    return reporter_set_paused(false, clock_now_ns() + EXIT_TIMEOUT_NS) ? 0 : -EAGAIN;
}

static int control(int (*action)(void), int result_if_stopped)
{
    int error = errno;
    int result = agent_threads_are_running() ? action() : result_if_stopped;
    errno = error;
    return result;
}

int ember_flush(void)
{
    return control(flush, -ESRCH);
}

int ember_pause(void)
{
    return control(pause_recording, -ESRCH);
}

int ember_resume(void)
{
    return control(resume_recording, -ESRCH);
}

int ember_stop(void)
{
    return control(shutdown_stop, 0);
}
