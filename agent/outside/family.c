#include "outside/family.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/warning.h"
#include "outside/closer.h"
#include "outside/host_files.h"

/* A process that has not greeted the collector by then is watched from outside. A child that reports to its
 * parent's page is long gone. */
#define GREETING_WAIT_NS (5 * (uint64_t)BRIEF_CHILD_NS)
#define SCAN_PERIOD_NS (50 * MILLISECOND_NS)
#define ANOTHERS UINT64_MAX

enum {
    SCAN_PARTS = 2000, /* scans take no more than one part in this many of the time */
    MOST_GENERATIONS = 256,
    /* Each holds three. The rest are for sampling from outside, and for greetings and uploads. */
    DESCRIPTORS_PER_MEMBER = 8,
};

#define MEMBERS_EACH(member, family)                                                                         \
    for (struct member * (member) = (family)->members; (member); (member) = (member)->next)

static struct member *find(const struct family *family, pid_t pid)
{
    MEMBERS_EACH(member, family)
    if (member->pid == pid)
        return member;
    return NULL;
}

static bool has_room_for_member(const struct family *family)
{
    uint64_t most = kernel_limit(RLIMIT_NOFILE) / DESCRIPTORS_PER_MEMBER;
    if (family->equipped_count >= most)
        warning_post(WARNING_DESCRIPTORS,
                     "the collector has descriptors to watch only %" PRIu64 " processes at once, "
                     "so the others' sleep is shown as [unsampled]. Raise \"ulimit -Hn\"",
                     most);
    return family->equipped_count < most;
}

/* With no pidfd, its end is noticed by the next scan. */
static struct member *add(struct family *family, pid_t pid)
{
    struct member *member = malloc(sizeof *member);
    if (!member)
        return NULL;
    bool has_room = has_room_for_member(family);
    family->equipped_count += has_room;
    *member = (struct member){.next = family->members,
                              .pid = pid,
                              .is_surplus = !has_room,
                              .pidfd = has_room ? (int)KERNEL(pidfd_open, pid, 0) : -EMFILE,
                              .added_ns = clock_now_ns(),
                              .root = -1,
                              .reported_ns = family->start_ns,
                              .waits_until_ns = clock_now_ns() + GREETING_WAIT_NS};
    if (member->pidfd >= 0)
        epoll_ctl(family->events, EPOLL_CTL_ADD, member->pidfd,
                  &(struct epoll_event){EPOLLIN, {.u32 = (uint32_t)pid}});
    return family->members = member;
}

static void stop_watching(struct family *family, struct member *member)
{
    if (member->pidfd < 0)
        return;
    epoll_ctl(family->events, EPOLL_CTL_DEL, member->pidfd, NULL);
    close(member->pidfd);
    member->pidfd = -1;
}

static void remove_member(struct family *family, struct member *member, bool ends_run, uint64_t least_cpu_ns)
{
    struct member **link = &family->members;
    while (*link && *link != member)
        link = &(*link)->next;
    *link = member->next;
    family->equipped_count -= !member->is_surplus;
    member_end_report(member, family->collector, ends_run, least_cpu_ns);
    stop_watching(family, member);
    closer_take(member->root);
    free(member);
}

/* The command's last upload waits for the launcher's account of the whole run. */
static void note_end(struct family *family, struct member *member)
{
    if (member->pid != family->command)
        return remove_member(family, member, member_has_exited(member), 0);
    member_note_end(member);
    stop_watching(family, member);
}

static struct process *process_of(void *context, pid_t pid)
{
    const struct member *member = find(context, pid);
    return member && member->report ? member->report->process : NULL;
}

/* A recorder's child speaks for itself, if it can. */
static void note_fork(void *context, pid_t parent_pid, pid_t pid, uint64_t time_ns)
{
    struct family *family = context;
    const struct member *parent = find(family, parent_pid);
    struct member *member = find(family, pid);
    if (!parent || family->leaves_out_children ||
        (member ? member->report != NULL : !(member = add(family, pid))))
        return;
    member_inherit(member, parent);
    if (!parent->report && parent->waits_until_ns == ANOTHERS)
        member->waits_until_ns = ANOTHERS;
    family->has_unwatched_ends |= member->pidfd == -ESRCH;
    const struct process *forked_from = process_of(family, parent_pid);
    if (forked_from && !forked_from->view.shared)
        member_follow_from_start(member, family->collector, forked_from, forked_from->name, time_ns);
}

/* If the new program has a recorder, that takes over when it greets the collector. */
static void note_exec(void *context, pid_t pid, const char *name, uint64_t time_ns)
{
    struct family *family = context;
    struct member *member = find(family, pid);
    struct process *old = process_of(family, pid);
    if (!member || member->waits_until_ns == ANOTHERS || (old && old->start_ns > time_ns))
        return;
    if (old && !old->end_ns)
        old->end_ns = time_ns;
    member_end_report(member, family->collector, false, 0);
    member_follow_from_start(member, family->collector, NULL, name, time_ns);
    member->is_unchecked = true;
    member->waits_until_ns = clock_now_ns() + GREETING_WAIT_NS;
}

void family_sample_command(struct family *family, pid_t command)
{
    struct member *member = find(family, command);
    member->root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    perf_sampler_follow(&family->sampler, command, "the command",
                        family->collector->config->settings.period_ns, true);
}

static bool open_events(struct family *family)
{
    family->events = epoll_create1(EPOLL_CLOEXEC);
    perf_sampler_init(&family->sampler,
                      (struct perf_owner){process_of, note_fork, note_exec, family, family->events});
    family->collector->outside = &family->sampler.hook;
    return family->events >= 0;
}

bool family_open(struct family *family, pid_t command, uint64_t since_ns, uint64_t cpu_ns)
{
    if (!open_events(family))
        return false;
    family->newest = family->newest_before = command;
    family->command = family->launcher ? command : 0;
    family->start_ns = since_ns;

    struct member *member = add(family, command);
    if (member)
        member->reported_cpu_ns = cpu_ns;
    return member;
}

/* The family's orphans go to the launcher, and then to whoever adopts the collector too. */
static bool is_new_orphan(const struct family *family, const struct process_status *status)
{
    return (status->parent == getppid() || (family->launcher && status->parent == family->launcher)) &&
           status->start_ns + GREETING_WAIT_NS >= family->start_ns;
}

/* It must be such an orphan, or descend from one or from a member. For a process that has ended already, the
 * secret has to do. */
static bool may_be_member(const struct family *family, pid_t pid)
{
    struct process_status status;
    for (unsigned left = MOST_GENERATIONS; pid && left; left--, pid = status.parent)
        if (find(family, pid) || !processes_read_status(pid, &status) || is_new_orphan(family, &status))
            return true;
    return false;
}

/* The tap comes first, so that the exec either has happened by the time that it is looked for, or will be
 * told. */
static void expect_program(struct family *family, const struct arrival *arrival)
{
    pid_t pid = arrival->greeting.spawned ? arrival->greeting.spawned : arrival->peer.pid;
    struct member *member = find(family, pid);
    struct process_status status;
    if (!processes_read_status(pid, &status) || status.has_ended ||
        (arrival->greeting.spawned && status.parent != arrival->peer.pid) ||
        (member ? member->waits_until_ns == ANOTHERS
                : !may_be_member(family, pid) || !(member = add(family, pid))))
        return;
    if (family->sampler.hook.is_allowed(&family->sampler.hook))
        perf_sampler_follow(&family->sampler, pid, status.name, family->collector->config->settings.period_ns,
                            false);
    if (member_has_changed_program(member, true))
        member_end_report(member, family->collector, false, 0);
    if (perf_sampler_is_open(&family->sampler))
        member->waits_until_ns = 0;
}

void family_welcome(void *context, struct arrival *arrival)
{
    struct family *family = context;
    pid_t pid = arrival->peer.pid;
    struct member *member = find(family, pid);
    if (arrival->greeting.kind == GREETING_LIBRARY) {
        if (member && member->report)
            host_files_take(member->report->process, arrival);
        return;
    }
    if (arrival->greeting.kind == GREETING_NO_RECORDER)
        return expect_program(family, arrival);
    struct view view;
    if (!view_init_file(&view, arrival->memory))
        return;
    perf_sampler_read(&family->sampler, MIN(view.shared->reported_ns, clock_now_ns()));
    if (!(member = find(family, pid)) &&
        !(pid && may_be_member(family, pid) && (member = add(family, pid)))) {
        STORE_RELAXED(view.shared->is_refused, true);
        return view_deinit(&view);
    }
    member_meet_recorder(member, family->collector, arrival, &view);
    if (member->pidfd == -ESRCH)
        family->has_unwatched_ends = true;
}

/* One that was added after the last samples were read may have left more. */
static void note_unwatched_ends(struct family *family, bool looks_in_proc)
{
    family->has_unwatched_ends = false;
    for (struct member *member = family->members, *next; member; member = next) {
        struct process_status status;
        next = member->next;
        if (member->pidfd == -ESRCH && perf_sampler_is_open(&family->sampler) &&
            member->added_ns > family->read_ns)
            family->has_unwatched_ends = true;
        else if (member->pidfd == -ESRCH ||
                 (looks_in_proc && member->pidfd < -1 &&
                  (!processes_read_status(member->pid, &status) || status.has_ended))) {
            member->pidfd = -1;
            note_end(family, member);
        }
    }
}

void family_note_ends(struct family *family, struct listener *listener)
{
    struct epoll_event ended[64];
    for (int count = ARRAY_LEN(ended); count == ARRAY_LEN(ended);) {
        count = epoll_wait(family->events, ended, ARRAY_LEN(ended), 0);
        family->read_ns = clock_now_ns();
        listener_work(listener);
        perf_sampler_read(&family->sampler, family->read_ns);
        for (int i = 0; i < count; i++)
            if (ended[i].data.u32)
                note_end(family, find(family, (pid_t)ended[i].data.u32));
    }
    if (family->has_unwatched_ends)
        note_unwatched_ends(family, false);
}

/* With no launcher to adopt it, an orphan is known by the page that it has from its parent. */
static bool is_orphan_of_family(const struct family *family, pid_t pid, const struct process_status *status)
{
    if (pid == getpid() || !is_new_orphan(family, status))
        return false;
    if (!family->launcher)
        return processes_find_agent(pid, family->secret) == SIGN_OURS;
    return status->parent == family->launcher &&
           strncmp(status->name, LAUNCHERS_PREFIX, strlen(LAUNCHERS_PREFIX)) != 0;
}

static void consider(void *context, pid_t pid)
{
    struct family *family = context;
    struct process_status status;
    if (!find(family, pid) && processes_read_status(pid, &status) && !status.has_ended &&
        (find(family, status.parent) || is_orphan_of_family(family, pid, &status)))
        add(family, pid);
}

/* Each id is looked at twice, since a process has its id a moment before it can be seen. Returns whether any
 * was new. */
static bool scan(struct family *family)
{
    pid_t newest = processes_newest();
    if (!newest || family->leaves_out_children)
        return false;
    processes_each_between(family->newest_before, newest, consider, family);
    family->newest_before = family->newest;
    family->newest = newest;
    return newest != family->newest_before;
}

/* A child of a process that has stopped its agent, or left the collector, is not wanted either. */
static void start_watching(struct family *family, struct member *member)
{
    struct process_status status;
    if (!processes_read_status(member->pid, &status) || status.has_ended)
        return;
    enum agent_sign sign = processes_find_agent(member->pid, family->secret);
    const struct member *parent = find(family, status.parent);
    const struct report *forked_from = parent && sign == SIGN_OURS ? parent->report : NULL;
    if ((sign == SIGN_ANOTHER && !family->watches_outsiders) ||
        (forked_from && forked_from->state >= WANT_STOP) ||
        (parent && !parent->report && parent->waits_until_ns == ANOTHERS && sign == SIGN_OURS)) {
        member->waits_until_ns = ANOTHERS;
        family->has_outsiders = true;
        return;
    }
    member_watch_from_outside(member, family->collector, forked_from ? forked_from->process : NULL, &status);
}

/* For one that has been followed from its exec, once a recorder has had time to greet the collector. */
static void check_new_program(struct family *family, struct member *member)
{
    const struct process *process = member->report->process;
    member->is_unchecked = false;
    if (process->view.shared || process->end_ns)
        return;
    if (family->watches_outsiders || processes_find_agent(member->pid, family->secret) != SIGN_ANOTHER)
        return filter_watch_explain_silence(process);
    member_end_report(member, family->collector, false, 0);
    member->waits_until_ns = ANOTHERS;
    family->has_outsiders = true;
}

static struct member *add_running(struct family *family, pid_t pid)
{
    struct member *member = add(family, pid);
    if (member) {
        member->reported_cpu_ns = clock_cpu_ns(clock_of_process(pid));
        start_watching(family, member);
    }
    return member;
}

/* Once ids have wrapped around, a child may be listed before its parent. */
static void add_running_descendants(struct family *family, pid_t stranger)
{
    struct table parents = TABLE_OF(struct process_parent);
    processes_list_parents(&parents);
    for (bool has_added = true; has_added;) {
        has_added = false;
        TABLE_EACH (struct process_parent, row, &parents)
            if ((pid_t)row->pid != stranger && find(family, row->parent) && !find(family, (pid_t)row->pid))
                has_added |= add_running(family, (pid_t)row->pid) != NULL;
    }
    table_deinit(&parents);
}

struct member *family_open_running(struct family *family, pid_t pid, pid_t stranger, bool wants_kernel)
{
    if (!open_events(family))
        return NULL;
    family->launcher = 0;
    family->sampler.hook.expects_recorders =
        !(wants_kernel && perf_sampler_show_kernel(&family->sampler, &family->collector->modules));
    family->newest = family->newest_before = processes_newest();
    family->start_ns = clock_now_ns();
    struct member *first = add_running(family, pid);
    if (!first || !first->report)
        return NULL;
    if (!family->leaves_out_children)
        add_running_descendants(family, stranger);
    return first;
}

static void follow_exec(struct family *family, struct member *member)
{
    if (!member_has_changed_program(member, false))
        return;
    member_end_report(member, family->collector, false, 0);
    member->waits_until_ns = clock_now_ns() + GREETING_WAIT_NS;
}

static void look_around(struct family *family)
{
    uint64_t start_cpu_ns = clock_cpu_ns(CLOCK_THREAD_CPUTIME_ID);
    note_unwatched_ends(family, true);
    scan(family);
    MEMBERS_EACH(member, family)
    follow_exec(family, member);
    uint64_t cost_ns = clock_cpu_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
    family->scan_due_ns = clock_now_ns() + MIN(MAX(SCAN_PERIOD_NS, cost_ns * SCAN_PARTS), SECOND_NS);
}

static void follow_requests(struct family *family, struct report *report)
{
    const struct shared *shared = report->process->view.shared;
    if (!shared || report->process->end_ns)
        return;
    report_follow_changes(report, atomic_load(&shared->requests.changes.asked));
    family->has_outsiders |= report->state >= WANT_STOP;
    if (report_is_asked_to_flush(report)) {
        held_queue_due(family->collector, UINT64_MAX);
        report_begin_flush(report, false);
        upload_queue_retry_now(&family->collector->queue);
    }
}

void family_work(struct family *family)
{
    perf_sampler_review(&family->sampler);
    uint64_t now_ns = clock_now_ns();
    if (now_ns >= MAX(family->scan_due_ns, family->start_ns + SCAN_PERIOD_NS))
        look_around(family);
    MEMBERS_EACH(member, family)
    {
        /* Before any clock is read, or the new program's time would go to the old one's stacks. */
        if (member_has_tried_exec(member))
            follow_exec(family, member);
        if (member->report && member->is_unchecked && now_ns >= member->waits_until_ns)
            check_new_program(family, member);
        if (member->report) {
            follow_requests(family, member->report);
            filter_watch_work(&member->filters, member->report->process);
        } else if (now_ns >= member->waits_until_ns && member->pidfd != -1) {
            start_watching(family, member);
        }
    }
    host_files_release_unused(family->collector);
}

void family_end_command(struct family *family, const struct launch_news *news)
{
    note_unwatched_ends(family, true);
    struct member *command = find(family, family->command);
    family->command = 0;
    if (news)
        scan(family);
    family->launcher = 0;
    if (!command || (!news && command->pidfd != -1))
        return;
    if (news && !command->report && !family->has_outsiders)
        member_watch_from_outside(command, family->collector, NULL, &(struct process_status){0});
    remove_member(family, command, news ? news->has_exited : member_has_exited(command),
                  news && !family->has_outsiders ? news->cpu_ns : 0);
}

void family_end_all(struct family *family)
{
    while (family->members)
        remove_member(family, family->members, false, 0);
    family->is_over = true;
}

bool family_has_member(const struct family *family, pid_t pid)
{
    return find(family, pid);
}

bool family_is_alive(struct family *family)
{
    if (family->is_over)
        return false;
    /* A process may fork and end during a scan. */
    for (unsigned tries = 0; !family->members && tries < 3 && scan(family); tries++)
        continue;
    return family->members;
}
