#include "collect/code_sharing.h"

#include "observe/threads.h"

/* Each time that a process gets the processor, it has to bring its own copy of a page back into the caches.
 */
#define PAGE_NS_PER_TURN 35.0
/* A start has many turns in little time. */
#define LEAST_CPU_NS 20e6

void code_sharing_init(struct code_sharing *sharing, struct process *process)
{
    *sharing = (struct code_sharing){.program = process->program};
    if (sharing->program)
        modules_get(process->modules, sharing->program)->governed_processes++;
}

void code_sharing_deinit(struct code_sharing *sharing, struct process *process)
{
    if (sharing->program)
        modules_get(process->modules, sharing->program)->governed_processes--;
}

static pid_t busiest_thread(const struct process *process)
{
    const struct thread *busiest = NULL;
    THREADS_EACH(thread, process)
    if (thread->tid && (!busiest || thread->clock.cpu_ns > busiest->clock.cpu_ns))
        busiest = thread;
    return busiest ? busiest->tid : process->tasks.pid;
}

void code_sharing_review(struct code_sharing *sharing, struct process *process)
{
    struct task_clock clock;
    /* A launcher's collector has all the processes of the family. Any other can only ask how this one began.
     */
    if (!sharing->has_been_reviewed && (process->tasks.is_self || process->is_attached))
        sharing->is_forked = tasks_is_forked(&process->tasks);
    sharing->has_been_reviewed = true;
    uint32_t users =
        sharing->program ? modules_get(process->modules, sharing->program)->governed_processes : 1;
    sharing->is_shared = sharing->is_forked || users > 1;
    if (!sharing->is_shared)
        sharing->page_cost = 0;
    else if (tasks_read_schedule(&process->tasks, busiest_thread(process), &clock))
        sharing->page_cost = PAGE_NS_PER_TURN * (double)clock.turns / MAX((double)clock.cpu_ns, LEAST_CPU_NS);
}
