#include "collect/harvest.h"

#include <string.h>

#include "base/clock.h"
#include "base/warning.h"
#include "collect/governor.h"
#include "collect/thread_profile.h"
#include "collect/tries.h"

/* While no more of a process's CPU time than this is unexplained, its idle threads are taken to have stayed
 * so, and the time is left for a later harvest. */
#define UNEXPLAINED_NS MILLISECOND_NS

void harvest_shorten_name(char *name)
{
    size_t length = strlen(name), stem = length;
    while (stem && strchr("0123456789", name[stem - 1]))
        stem--;
    while (stem && stem < length && strchr("-_ #:./", name[stem - 1]))
        stem--;
    if (stem)
        name[stem] = '\0';
}

uint32_t harvest_series(struct batch *batch, const char *program, const char *thread)
{
    char name[THREAD_NAME_BYTES] = "";
    memcpy(name, thread, strnlen(thread, sizeof name - 1));
    /* A thread that was never named has the program's name, whose digits are no pool's. */
    if (strcmp(name, program) != 0)
        harvest_shorten_name(name);
    return *name ? batch_series(batch, name) : SERIES_OTHER;
}

static uint32_t series_of(struct thread *thread)
{
    const struct process *process = thread->process;
    if (!process->batch)
        return SERIES_OTHER;
    if (!wall_is_idle(thread) || !*thread->name || thread_has_ended(thread) || !thread->has_been_harvested)
        thread_read_name(thread);
    return harvest_series(process->batch, process->name, *thread->name ? thread->name : process->name);
}

/* The collector writes down how far it has got, for one that takes over. */
static void take_time(struct harvester *harvester, struct thread *thread, uint32_t series)
{
    uint64_t hidden_ns = thread_take_hidden_ns(thread);
    uint64_t cpu_ns = clock_advance(&thread->reported_cpu_ns, thread->clock.cpu_ns);
    struct thread_time time = {
        .series = series,
        .hidden_ns = hidden_ns,
        .cpu_ns = MIN(cpu_ns, process_most_thread_ns(thread->process)),
        .wall_ns = clock_advance(&thread->reported_ns, thread_now_ns(thread)),
        .is_in_crowd = wall_is_in_crowd(thread),
    };
    time.is_unlike_others = thread->shared && thread->shared->began_without_timer &&
                            !thread->has_been_harvested && time.cpu_ns >= BRIEF_THREAD_NS;
    time.is_unlike_others |= thread->shared && LOAD_RELAXED(thread->process->view.shared->is_confined);
    wall_collect(thread, time.wall_ns);
    thread_profile_flush(thread, &time);
    harvester->accounted_cpu_ns += time.cpu_ns;
    thread->has_been_harvested = true;
    if (thread->shared) {
        thread->shared->reported_cpu_ns = thread->reported_cpu_ns;
        thread->shared->reported_ns = thread->reported_ns;
    }
}

static void take_retired(struct thread *thread, uint32_t series)
{
    /* Samples refer to nodes. */
    thread_profile_empty_queue(thread);
    wall_drop_stack(thread);
    tries_take_retired(thread, series);
}

static void release(struct harvester *harvester, struct thread **link)
{
    wall_remove_thread(harvester->wall, *link);
    thread_profile_destroy(*link);
    threads_release(link);
}

void harvest_release_threads(struct harvester *harvester)
{
    while (harvester->process->threads)
        release(harvester, &harvester->process->threads);
}

/* Returns whether the thread leaves the host more to free than its next thread will. */
static bool take_ended(struct harvester *harvester, struct thread *thread)
{
    uint32_t series = series_of(thread);
    thread_profile_empty_queue(thread);
    thread_read_clock(thread);
    if (tries_has_retired(thread))
        take_retired(thread, series);
    tries_take_last(thread, series);
    take_time(harvester, thread, series);
    return thread->is_gone || thread->profile || (thread->shared && LOAD_RELAXED(thread->shared->trie));
}

static void prepare(struct harvester *harvester)
{
    struct process *process = harvester->process;
    struct shared *shared = process->view.shared;
    if (shared && LOAD_RELAXED(shared->needs_sweep))
        atomic_store(&shared->needs_sweep, false);
    process->has_gone_threads = false;
    threads_follow_recorder(process);
    wall_add_threads(harvester->wall, process);
}

static void sweep(struct harvester *harvester, bool ends_harvest)
{
    prepare(harvester);
    bool has_garbage = false;
    for (struct thread **link = &harvester->process->threads, *thread; (thread = *link);) {
        if (thread_has_ended(thread)) {
            has_garbage |= take_ended(harvester, thread);
            release(harvester, link);
            continue;
        }
        if (tries_has_retired(thread)) {
            take_retired(thread, series_of(thread));
            /* The samples that were just read have paths of this batch, and cannot wait for the next. */
            if (ends_harvest)
                take_time(harvester, thread, series_of(thread));
            has_garbage = true;
        }
        link = &thread->next;
    }
    if (has_garbage)
        process_ask(harvester->process, CHORE_RECLAIM);
}

void harvest_finished(struct harvester *harvester)
{
    sweep(harvester, false);
}

static uint64_t read_clock(struct harvester *harvester, struct thread *thread)
{
    if (thread_read_clock(thread))
        wall_note_activity(harvester->wall, thread);
    return thread->clock.cpu_ns - MIN(thread->reported_cpu_ns, thread->clock.cpu_ns);
}

/* Reading ten thousand clocks would cost more than all the rest. The process's own clock, which was read
 * before these, shows whether any idle thread can have run. Returns whether every clock has been read. */
static bool read_clocks(struct harvester *harvester, uint64_t process_ns, bool is_last)
{
    uint64_t explained_ns = harvester->accounted_cpu_ns;
    bool has_skipped = false;
    THREADS_EACH(thread, harvester->process)
    {
        thread_profile_read_queue(thread);
        thread->is_unread = wall_is_idle(thread) && !thread->sampled_ns && !is_last;
        has_skipped |= thread->is_unread;
        explained_ns += thread->is_unread
                            ? thread->clock.cpu_ns - MIN(thread->reported_cpu_ns, thread->clock.cpu_ns)
                            : read_clock(harvester, thread);
    }
    if (has_skipped && process_ns && process_ns <= explained_ns + UNEXPLAINED_NS)
        return false;
    THREADS_EACH(thread, harvester->process)
    if (thread->is_unread)
        read_clock(harvester, thread);
    return true;
}

static void take_losses(struct process *process)
{
    struct shared *shared = process->view.shared;
    struct batch *batch = process->batch;
    uint64_t losses[LOSSES];
    for (enum loss loss = 0; loss < LOSSES; loss++)
        losses[loss] = READ_AND_ZERO(shared->losses[loss]);
    if (losses[LOST_FIBERS])
        warning_post(
            WARNING_FIBERS,
            "the running calls of some fibers did not fit in %zu MiB. They are counted but not timed, and "
            "the paths below them start partway. To keep them, raise EMBERLINE_MEMORY",
            process->settings->memory_bytes / MIB);
    if (!batch)
        return;
    batch_cell(batch, SERIES_OTHER, PATH_TRUNCATED)->metrics[METRIC_CALLS] += losses[LOST_CALLS];
    batch->has_counts |=
        LOAD_RELAXED(shared->has_counts) || LOAD_RELAXED(shared->is_instrumented) || losses[LOST_CALLS];
    batch->health.lost_timings += losses[LOST_TIMINGS];
    batch->health.lost_values += losses[LOST_VALUES];
}

/* Threads that have come and gone unseen are known only as the rest of the process's CPU time. */
static void take_rest(struct harvester *harvester, uint64_t process_ns)
{
    uint64_t rest_ns = process_ns - MIN(harvester->accounted_cpu_ns, process_ns);
    rest_ns = MIN(rest_ns, process_most_cpu_ns(harvester->process, harvester->process->start_ns));
    harvester->accounted_cpu_ns += rest_ns;
    if (harvester->process->batch)
        batch_cell(harvester->process->batch, SERIES_OTHER, PATH_UNSAMPLED)->metrics[METRIC_CPU] += rest_ns;
}

uint64_t harvest_all(struct harvester *harvester, bool is_last)
{
    struct process *process = harvester->process;
    struct shared *shared = process->view.shared;
    uint64_t process_ns = process_cpu_ns(process);
    uint64_t elapsed_ns =
        clock_advance(&harvester->harvested_ns, process->end_ns ? process->end_ns : clock_now_ns());
    if (!process_ns && process->tasks.is_self)
        warning_post(WARNING_NO_CLOCK, "CPU time will be missing, because clock_gettime has been refused");
    if (shared)
        atomic_fetch_add(&shared->harvests, 1);

    governor_begin_harvest(process->governor);
    harvest_finished(harvester);
    tries_flip_buffers(process, series_of);
    bool has_every_clock = read_clocks(harvester, process_ns, is_last);
    THREADS_EACH(thread, process)
    {
        /* A new thread may name itself, and make its first calls, just after its name has been read. */
        bool has_calls = tries_exist(thread) || is_last;
        uint32_t series = series_of(thread);
        if (has_calls)
            tries_take(thread, series, is_last);
        /* Last, so that no sample is left waiting with a path of this batch. */
        take_time(harvester, thread, series);
    }
    sweep(harvester, true);
    if (has_every_clock)
        take_rest(harvester, process_ns);
    governor_report(process->governor, elapsed_ns);
    if (shared) {
        take_losses(process);
        shared->reported_cpu_ns = harvester->accounted_cpu_ns;
        shared->reported_ns = harvester->harvested_ns;
    }
    return elapsed_ns;
}
