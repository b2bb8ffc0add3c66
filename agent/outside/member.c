#include "outside/member.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "observe/threads.h"
#include "outside/closer.h"
#include "outside/host_files.h"

static struct process *create_process(struct member *member, struct collector *collector,
                                      const struct settings *settings)
{
    struct process *process = process_create(member->pid, false, &collector->modules, settings);
    if (process) {
        process->owner = member;
        process->outside = collector->outside;
        if (!member->is_surplus)
            tasks_open(&process->tasks);
    }
    return process;
}

static void set_root(struct member *member, int root)
{
    closer_take(member->is_surplus ? root : member->root);
    member->root = member->is_surplus ? -1 : root;
}

static void show_recorder(struct process *process, struct arrival *arrival, const struct view *view)
{
    process->is_in_other_namespace = arrival->greeting.pid != arrival->peer.pid;
    process_set_view(process, view);
    host_files_take(process, arrival);
}

/* A clock may have been read while the greeting was on its way. The recorder reports that time too. */
static void end_before_recorder(struct process *process, uint64_t end_ns, uint64_t end_cpu_ns)
{
    process->end_ns = end_ns;
    if (process->view.shared || !end_cpu_ns)
        return;
    THREADS_EACH(thread, process)
    {
        thread->clock.cpu_ns = MIN(thread->clock.cpu_ns, end_cpu_ns);
        thread->sampled_ns = MIN(thread->sampled_ns, end_cpu_ns - thread->clock.cpu_ns);
    }
}

void member_meet_recorder(struct member *member, struct collector *collector, struct arrival *arrival,
                          const struct view *view)
{
    set_root(member, arrival->root);
    arrival->root = -1;
    if (member->report && !member->report->process->view.shared &&
        arrival->greeting.kind == GREETING_SAME_PROGRAM) {
        show_recorder(member->report->process, arrival, view);
        return report_meet_recorder(member->report);
    }

    const volatile struct shared *shared = view->shared;
    uint64_t start_cpu_ns = shared->reported_cpu_ns, start_ns = shared->reported_ns,
             since_ns = member->reported_ns;
    start_ns = MIN(MAX(start_ns, member->reported_ns), clock_now_ns());
    if (member->report && !member->report->process->end_ns)
        end_before_recorder(member->report->process, start_ns, start_cpu_ns);
    member_end_report(member, collector, false, 0);

    struct process *process = create_process(member, collector, &collector->config->settings);
    if (!process) {
        struct view unused = *view;
        view_deinit(&unused);
        return;
    }
    process->start_cpu_ns = start_cpu_ns;
    process->start_ns = start_ns;
    show_recorder(process, arrival, view);
    if (!(member->report = collector_add(collector, process)) ||
        arrival->greeting.kind != GREETING_NEW_PROGRAM)
        return;
    uint64_t exec_ns = clock_advance(&member->reported_cpu_ns, start_cpu_ns);
    report_add_exec_time(member->report, MIN(exec_ns, process_most_cpu_ns(process, since_ns)));
}

void member_meet_visitor(struct member *member, struct arrival *arrival, const struct view *view)
{
    struct process *process = member->report->process;
    process->is_attached = true;
    arrival->peer.pid = member->pid;
    show_recorder(process, arrival, view);
    report_meet_recorder(member->report);
}

void member_watch_from_outside(struct member *member, struct collector *collector,
                               const struct process *forked_from, const struct process_status *status)
{
    struct process *process =
        create_process(member, collector, forked_from ? forked_from->settings : &collector->config->settings);
    if (!process)
        return;
    set_root(member, openat(process->tasks.folder, "root", O_PATH | O_DIRECTORY | O_CLOEXEC));
    process->start_cpu_ns = member->reported_cpu_ns;
    process->start_ns = MAX(member->reported_ns, status->start_ns);
    memcpy(process->name, forked_from ? forked_from->name : status->name, sizeof process->name);
    if (forked_from)
        process->code.space.landmarks = forked_from->code.space.landmarks;
    else
        filter_watch_explain_silence(process);
    process->code.space.landmarks.main_stack_end = status->stack_end;
    threads_discover(process);
    process->program = forked_from ? forked_from->program : process_locate(process, status->code_start).image;
    member->report = collector_add(collector, process);
}

void member_follow_from_start(struct member *member, struct collector *collector,
                              const struct process *forked_from, const char *name, uint64_t start_ns)
{
    struct process *process =
        create_process(member, collector, forked_from ? forked_from->settings : &collector->config->settings);
    if (!process)
        return;
    int root = openat(process->tasks.folder, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root >= 0)
        set_root(member, root);
    process->start_cpu_ns = member->reported_cpu_ns;
    process->start_ns = start_ns;
    snprintf(process->name, sizeof process->name, "%s", name);
    if (forked_from) {
        loaded_code_inherit(&process->code, &forked_from->code);
        process->program = forked_from->program;
    }
    member->report = collector_add(collector, process);
}

void member_inherit(struct member *member, const struct member *parent)
{
    set_root(member, fcntl(parent->root, F_DUPFD_CLOEXEC, 0));
}

bool member_has_tried_exec(const struct member *member)
{
    const struct shared *shared = member->report ? member->report->process->view.shared : NULL;
    return shared && LOAD_ACQUIRE(shared->departure) == DEPARTURE_EXEC;
}

bool member_has_changed_program(struct member *member, bool is_announced)
{
    const struct process *process = member->report ? member->report->process : NULL;
    if (!process || process->end_ns)
        return false;
    if (process->view.shared && !is_announced && !process->is_attached && !member_has_tried_exec(member))
        return false;
    struct process_status status;
    uintptr_t stack_end = process->code.space.landmarks.main_stack_end;
    return stack_end &&
           (process_is_in_exec(process) || clock_advance(&member->checked_cpu_ns, process_cpu_ns(process))) &&
           processes_read_status(member->pid, &status) && status.stack_end &&
           status.stack_end - stack_end + KIB > 2 * KIB;
}

bool member_has_exited(const struct member *member)
{
    const struct shared *shared = member->report ? member->report->process->view.shared : NULL;
    return shared && LOAD_ACQUIRE(shared->departure) == DEPARTURE_EXIT;
}

void member_note_end(struct member *member)
{
    struct process *process = member->report ? member->report->process : NULL;
    if (!process || process->end_ns)
        return;
    uint64_t now_ns = clock_now_ns(), noted_ns = member_has_exited(member) || process_is_in_exec(process)
                                                     ? LOAD_RELAXED(process->view.shared->last_ns)
                                                     : threads_exit_ns(process);
    process->end_ns = MIN(MAX(noted_ns ? noted_ns : now_ns, process->start_ns + 1), now_ns);
}

void member_end_report(struct member *member, struct collector *collector, bool ends_run,
                       uint64_t least_cpu_ns)
{
    if (!member->report)
        return;
    member_note_end(member);
    struct process *process = member->report->process;
    filter_watch_work(&member->filters, process);
    uint64_t start_cpu_ns = process->start_cpu_ns, hosts_cpu_ns = collector->hosts_cpu_ns;
    member->reported_ns = process->end_ns;
    collector_end(collector, member->report, ends_run, least_cpu_ns);
    member->reported_cpu_ns = start_cpu_ns + (collector->hosts_cpu_ns - hosts_cpu_ns);
    member->report = NULL;
    member->visits = (struct visits){0};
}
