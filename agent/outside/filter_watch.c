#include "outside/filter_watch.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/maps.h"
#include "base/warning.h"
#include "confine/filters.h"
#include "observe/threads.h"
#include "record/greeting.h"

#define PERIOD_NS (100 * MILLISECOND_NS)
/* To read a process's clock, the kernel goes through all its threads. Past this many, a look is cheaper. */
#define MOST_THREADS_FOR_CLOCK 256

/* A filter for all threads shows on any of them, and one for a single thread when its turn comes. */
static int count_next_thread(struct filter_watch *watch, const struct process *process)
{
    const struct thread *thread = process->threads;
    for (unsigned left = watch->turn++ % MAX(threads_count(process), 1); thread && left; left--)
        thread = thread->next;
    char path[32];
    snprintf(path, sizeof path, "task/%d/status", thread && thread->tid ? thread->tid : process->tasks.pid);
    return filters_count_in(process->tasks.folder, path);
}

static bool has_unknown_filter(struct filter_watch *watch, const struct process *process)
{
    /* The recorder counts a filter before it is installed, so its limit is read last. */
    int count = count_next_thread(watch, process);
    unsigned limit = process->is_attached ? watch->limit : atomic_load(&process->view.shared->filter_limit);
    return limit && count >= 0 && (unsigned)count >= limit;
}

static bool may_have_run(struct filter_watch *watch, const struct process *process)
{
    return threads_count(process) > MOST_THREADS_FOR_CLOCK ||
           clock_advance(&watch->cpu_ns, process_cpu_ns(process));
}

void filter_watch_work(struct filter_watch *watch, struct process *process)
{
    struct shared *shared = process->view.shared;
    if (!shared)
        return;
    if (LOAD_RELAXED(shared->is_confined) || LOAD_RELAXED(shared->has_unknown_filter)) {
        if (LOAD_RELAXED(shared->has_counts) || LOAD_RELAXED(shared->heap))
            warning_post(
                WARNING_SECCOMP,
                "%s has a seccomp filter that may forbid the agent's system calls, so calls and allocations "
                "are not counted in any process that it starts",
                process->name);
    } else if (!process->end_ns && clock_now_ns() >= watch->due_ns) {
        watch->due_ns = clock_now_ns() + PERIOD_NS;
        if (may_have_run(watch, process) && has_unknown_filter(watch, process))
            STORE_RELAXED(shared->has_unknown_filter, true);
    }
}

void filter_watch_look_now(struct filter_watch *watch, struct process *process)
{
    watch->due_ns = watch->cpu_ns = 0;
    filter_watch_work(watch, process);
}

struct signs {
    bool has_agent, has_had_recorder;
};

static void note_signs(void *context, struct region region)
{
    struct signs *signs = context;
    signs->has_agent |= region.path && strstr(region.path, "/libemberline.so");
    signs->has_had_recorder |= region.path && strstr(region.path, "memfd:" GREETING_FILE_NAME);
}

void filter_watch_explain_silence(const struct process *process)
{
    struct signs signs = {0};
    if (filters_count_in(process->tasks.folder, "status") > filters_count_in(AT_FDCWD, "/proc/self/status"))
        maps_each_in(process->tasks.folder, "maps", note_signs, &signs);
    if (signs.has_agent && !signs.has_had_recorder)
        warning_post(
            WARNING_SECCOMP,
            "%s started under a seccomp filter that may forbid the agent's system calls, so its calls and "
            "allocations are not counted",
            process->name);
}
