#include "observe/threads.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/sanitizer.h"
#include "base/warning.h"
#include "sources/cpu/cpu_timer.h"

/* The least gap between two scans of /proc that find nothing, and what each thread adds to any gap. */
#define FRUITLESS_GAP_NS (250 * MILLISECOND_NS)
#define GAP_PER_THREAD_NS MILLISECOND_NS
/* For this long after it appears, a thread may be named by its creator. */
#define NAMING_NS SECOND_NS
/* With no recorder and no more threads than this, all are sampled at once, and not only when they have run.
 */
#define FEW_THREADS 64

/* Of a process's records. The kernel runs out of room for threads long before. */
#define MOST_RECORDS ((size_t)1 << 18)

struct thread_finder {
    const struct shared_thread *newest; /* the host's address of the last that was seen */
    uint32_t thread_starts;
    uint64_t followed_ns;
    struct shared_thread **vacant; /* those that have been seen, and serve no thread on the list */
    size_t vacant_count, known_count, capacity;
    unsigned count, unshown_count; /* of the threads; and of those that the recorder does not show */
    unsigned explained_count; /* of threads in /proc, when all were last known; 0 once the list has changed */
    uint64_t scanned_ns, scan_due_ns;
    bool has_scanned;
};

struct by_id {
    uint64_t id;
    struct thread *thread;
};

struct thread_finder *thread_finder_create(void)
{
    return calloc(1, sizeof(struct thread_finder));
}

void thread_finder_destroy(struct thread_finder *finder)
{
    if (finder)
        free(finder->vacant);
    free(finder);
}

unsigned threads_count(const struct process *process)
{
    return process->finder->count;
}

pid_t threads_any_tid(const struct process *process)
{
    pid_t oldest = 0;
    THREADS_EACH(thread, process)
    oldest = thread->tid && !thread_has_ended(thread) ? thread->tid : oldest;
    return oldest;
}

static struct thread *add(struct process *process, pid_t tid, pid_t own_tid, uint64_t cpu_ns,
                          uint64_t start_ns)
{
    struct thread *thread = malloc(sizeof *thread);
    if (!thread)
        return NULL;
    *thread = (struct thread){.next = process->threads,
                              .process = process,
                              .tid = tid,
                              .own_tid = own_tid,
                              .clock.cpu_ns = cpu_ns,
                              .reported_cpu_ns = cpu_ns,
                              .seen_ns = start_ns,
                              .reported_ns = start_ns,
                              .has_run_since_named = true};
    process->finder->count++;
    process->finder->explained_count = 0;
    process->finder->unshown_count++;
    return process->threads = thread;
}

void threads_release(struct thread **link)
{
    struct thread *thread = *link;
    struct thread_finder *finder = thread->process->finder;
    *link = thread->next;
    if (thread->outside.link)
        thread->outside.link->thread = NULL;
    finder->count--;
    finder->explained_count = 0;
    finder->unshown_count -= !thread->shared;
    SANITIZER_RELEASE(&freed_blocks);
    if (thread->shared && !thread->process->end_ns && thread_has_ended(thread))
        STORE_RELEASE(thread->shared->state, THREAD_UNUSED);
    if (thread->shared)
        finder->vacant[finder->vacant_count++] = thread->shared;
    free(thread);
}

static struct thread *find(const struct table *table, pid_t id)
{
    uint32_t row = table_find(table, (uint64_t)id);
    return row == TABLE_NONE ? NULL : ((struct by_id *)table_row(table, row))->thread;
}

/* Returns false if there is no memory. */
static bool list(struct table *table, pid_t id, struct thread *thread)
{
    struct by_id *row = table_find_or_add(table, (uint64_t)id);
    if (row)
        row->thread = thread;
    return row;
}

static void note_new_records(struct process *process)
{
    struct thread_finder *finder = process->finder;
    const struct shared_thread *newest = LOAD_ACQUIRE(process->view.shared->threads);
    size_t first = finder->vacant_count;
    for (const struct shared_thread *at = newest; at != finder->newest;) {
        /* The list leads round in a circle. */
        if (finder->known_count >= MIN(view_most_blocks(&process->view), MOST_RECORDS)) {
            view_note_trouble(&process->view, VIEW_CORRUPT);
            finder->vacant_count = first;
            break;
        }
        struct shared_thread *shared = view_at(&process->view, at, sizeof *shared);
        if (finder->known_count == finder->capacity) {
            void *grown =
                reallocarray(finder->vacant, 2 * finder->capacity + 8, sizeof(struct shared_thread *));
            finder->vacant = grown ? grown : finder->vacant;
            finder->capacity += grown ? finder->capacity + 8 : 0;
        }
        if (!shared || finder->known_count == finder->capacity)
            break;
        finder->vacant[finder->vacant_count++] = shared;
        finder->known_count++;
        at = shared->older;
    }
    finder->newest = newest;
}

/* Returns false if there is no memory. */
static bool show(struct process *process, struct shared_thread *shared, const struct table *unshown,
                 uint64_t now_ns)
{
    pid_t own_tid = *(volatile pid_t *)&shared->tid;
    uint64_t start_ns = *(volatile uint64_t *)&shared->reported_ns;
    struct thread *thread = find(unshown, own_tid);
    if (!thread || thread->shared)
        thread = add(process, process->is_in_other_namespace ? 0 : MAX(own_tid, 0), own_tid,
                     shared->reported_cpu_ns, MIN(MAX(start_ns, process->start_ns), now_ns));
    if (!thread)
        return false;
    thread->shared = shared;
    process->finder->unshown_count--;
    return true;
}

void threads_follow_recorder(struct process *process)
{
    struct thread_finder *finder = process->finder;
    uint32_t starts = process->view.shared ? LOAD_ACQUIRE(process->view.shared->thread_starts) : 0;
    if (starts == finder->thread_starts)
        return;
    finder->thread_starts = starts;
    note_new_records(process);

    struct table unshown = TABLE_OF(struct by_id);
    for (struct thread *thread = finder->unshown_count ? process->threads : NULL; thread;
         thread = thread->next) {
        if (!thread->shared && process->is_in_other_namespace)
            thread->own_tid = tasks_own_tid(&process->tasks, thread->tid);
        if (!thread->shared && !thread->is_gone)
            list(&unshown, thread->own_tid, thread);
    }
    uint64_t now_ns = finder->followed_ns = clock_now_ns();
    for (size_t i = finder->vacant_count; i-- > 0;)
        if (LOAD_ACQUIRE(finder->vacant[i]->state) != THREAD_UNUSED &&
            show(process, finder->vacant[i], &unshown, now_ns))
            finder->vacant[i] = finder->vacant[--finder->vacant_count];
    table_deinit(&unshown);
}

/* If too many are waiting, it is asked for again when it next runs. */
static void ask_for_timer(struct thread *thread)
{
    struct shared *shared = thread->process->view.shared;
    for (size_t i = 0; shared && i < ARRAY_LEN(shared->wanted_tids); i++) {
        pid_t waiting = LOAD_RELAXED(shared->wanted_tids[i]);
        if (waiting && waiting != thread->own_tid)
            continue;
        STORE_RELAXED(shared->wanted_tids[i], thread->own_tid);
        return process_ask(thread->process, CHORE_ADOPT);
    }
}

static bool has_timer(const struct thread *thread)
{
    return thread->shared && LOAD_RELAXED(thread->shared->has_timer);
}

/* Its signal may be blocked, or have another handler. */
static bool gives_samples(const struct thread *thread)
{
    return has_timer(thread) &&
           thread->silent_ns <= cpu_timer_longest_gap_ns(thread->process->settings->period_ns);
}

/* Only a recorder's samples can have labels, scopes and counted calls. */
static bool has_more_to_tell(const struct process *process)
{
    const struct shared *shared = process->view.shared;
    return shared && (LOAD_RELAXED(shared->has_counts) || LOAD_RELAXED(shared->labels));
}

/* A recorder does not read Go's table, and so cannot walk its stacks whole. */
static bool is_better_from_outside(const struct process *process)
{
    if (!process->outside || !process->view.shared)
        return false;
    if (has_more_to_tell(process)) {
        if (process->outside->replaces_timers)
            warning_post(
                WARNING_KERNEL,
                "%s has no kernel frames, because only the agent's own samples can have its labels, scopes "
                "and counted calls",
                process->name);
        return false;
    }
    const struct module_rules *program =
        process->program ? modules_rules(process->modules, process->program) : NULL;
    return process->outside->replaces_timers || (program && program->go.count);
}

bool thread_prefers_outside_samples(const struct thread *thread)
{
    return thread->outside.link && is_better_from_outside(thread->process);
}

bool thread_needs_outside_samples(const struct thread *thread)
{
    return !gives_samples(thread) || thread_prefers_outside_samples(thread);
}

/* A thread that the recorder does not know has no signal stack of its, so a timer is the last resort. */
static void ask_for_samples(struct thread *thread)
{
    struct outside_sampler *outside = thread->process->outside;
    /* One that has only just appeared may be about to join its recorder, and is no reason to tell of a
     * refusal. */
    if (thread->process->view.shared && !thread->silent_ns && outside && !outside->is_allowed(outside))
        outside = NULL;
    bool is_sampled = thread->outside.link || (outside && thread->tid && outside->sample(outside, thread));
    if (!has_timer(thread) && (thread->shared || !is_sampled))
        ask_for_timer(thread);
}

static bool lacks_samples(const struct thread *thread)
{
    const struct process *process = thread->process;
    if (!gives_samples(thread))
        return thread->silent_ns > MILLISECOND_NS;
    return !thread->outside.link && is_better_from_outside(process) &&
           process->outside->is_allowed(process->outside);
}

static void welcome(struct thread *thread)
{
    struct process *process = thread->process;
    if (!process->outside || !process->outside->is_allowed(process->outside) ||
        (!process->view.shared && !process->outside->expects_recorders &&
         process->finder->count <= FEW_THREADS))
        ask_for_samples(thread);
}

struct discovery {
    struct process *process;
    struct table known,
        unplaced; /* by the collector's ids; and by their own, where the first are not known */
    bool has_found;
};

/* Under a recorder, one that is new here may be just starting or ending, and have its time counted there. */
static void add_if_unknown(void *context, pid_t tid)
{
    struct discovery *discovery = context;
    struct process *process = discovery->process;
    if (table_find(&discovery->known, (uint64_t)tid) != TABLE_NONE)
        return;
    pid_t own_tid = process->is_in_other_namespace ? tasks_own_tid(&process->tasks, tid) : tid;
    struct thread *thread = find(&discovery->unplaced, own_tid);
    struct task_clock clock = {0};
    if (thread) {
        thread->tid = tid;
    } else if (own_tid &&
               (tasks_read_clock(&process->tasks, tid, &clock) || !tasks_has_gone(&process->tasks, tid))) {
        bool is_first_scan = !process->finder->has_scanned;
        bool is_from_birth = !process->view.shared && (!is_first_scan || !process->start_cpu_ns);
        uint64_t start_ns =
            is_first_scan ? process->start_ns : clock_now_ns() - (is_from_birth ? clock.cpu_ns : 0);
        if ((thread = add(process, tid, own_tid, is_from_birth ? 0 : clock.cpu_ns, start_ns)))
            welcome(thread);
    }
    discovery->has_found |= thread != NULL;
}

static void scan(struct process *process, unsigned count)
{
    struct discovery discovery = {process, TABLE_OF(struct by_id), TABLE_OF(struct by_id), false};
    bool is_whole = true;
    for (unsigned i = 0; i < process->agent_thread_count; i++)
        is_whole &= list(&discovery.known, process->agent_tids[i], NULL);
    THREADS_EACH(thread, process)
    is_whole &= thread->tid ? list(&discovery.known, thread->tid, thread)
                            : list(&discovery.unplaced, thread->own_tid, thread);
    if (is_whole)
        tasks_list(&process->tasks, add_if_unknown, &discovery);
    table_deinit(&discovery.known);
    table_deinit(&discovery.unplaced);
    process->finder->has_scanned = true;
    process->finder->scanned_ns = clock_now_ns();
    process->finder->scan_due_ns =
        clock_now_ns() + MAX(count * GAP_PER_THREAD_NS, discovery.has_found ? 0 : FRUITLESS_GAP_NS);
}

void threads_discover(struct process *process)
{
    unsigned count = clock_now_ns() < process->finder->scan_due_ns ? 0 : tasks_count(&process->tasks);
    if (count <= process->agent_thread_count)
        return;
    threads_follow_recorder(process);
    if (count == process->finder->explained_count)
        return;
    unsigned known = process->agent_thread_count;
    THREADS_EACH(thread, process)
    known += thread->tid && !thread_has_ended(thread);
    process->finder->explained_count = count == known ? count : 0;
    if (count > known)
        scan(process, count);
    threads_follow_recorder(process);
}

static struct thread *find_by_id(struct process *process, pid_t tid, pid_t own_tid)
{
    THREADS_EACH(thread, process)
    if ((thread->tid ? thread->tid == tid : thread->own_tid == own_tid) && !thread->is_gone)
        return thread;
    return NULL;
}

/* What an earlier program has used is on the clock too. */
static uint64_t cpu_ns_at_start(const struct process *process, pid_t tid)
{
    struct task_clock clock;
    if (tid != process->tasks.pid || !process->start_cpu_ns)
        return 0;
    return tasks_read_clock(&process->tasks, tid, &clock) ? MIN(clock.cpu_ns, process->start_cpu_ns)
                                                          : process->start_cpu_ns;
}

struct thread *threads_find_or_add(struct process *process, pid_t tid, uint64_t start_ns)
{
    threads_follow_recorder(process);
    pid_t own_tid = process->is_in_other_namespace ? tasks_own_tid(&process->tasks, tid) : tid;
    bool is_new = start_ns && !process->view.shared;
    struct thread *thread = is_new && start_ns > process->finder->scanned_ns && tid != process->tasks.pid
                                ? NULL
                                : find_by_id(process, tid, own_tid);
    struct task_clock clock = {0};
    if (thread)
        thread->tid = tid;
    else if (is_new)
        thread = add(process, tid, own_tid, cpu_ns_at_start(process, tid), start_ns);
    else if (tasks_read_clock(&process->tasks, tid, &clock) || !process->view.shared)
        thread = add(process, tid, own_tid, clock.cpu_ns, clock_now_ns());
    return thread;
}

uint64_t threads_exit_ns(const struct process *process)
{
    uint64_t last_ns = 0;
    THREADS_EACH(thread, process)
    {
        if (!thread->exit_ns && !thread->is_gone)
            return 0;
        last_ns = MAX(last_ns, thread->exit_ns);
    }
    return last_ns;
}

static bool has_exited(const struct thread *thread)
{
    return thread->shared && LOAD_ACQUIRE(thread->shared->state) != THREAD_RUNNING;
}

bool thread_has_ended(const struct thread *thread)
{
    return thread->is_gone || thread->process->end_ns || has_exited(thread);
}

/* The recorder notes the clock as the thread or its process ends, unless that is killed. */
static uint64_t last_known_cpu_ns(const struct thread *thread)
{
    uint64_t noted_ns = thread->shared ? LOAD_RELAXED(thread->shared->last_cpu_ns) : 0;
    return noted_ns && (noted_ns >= thread->clock.cpu_ns || has_exited(thread))
               ? noted_ns
               : thread->clock.cpu_ns + thread->sampled_ns;
}

bool thread_read_clock(struct thread *thread)
{
    const struct tasks *tasks = &thread->process->tasks;
    struct task_clock last = thread->clock;
    bool is_there = thread->tid && !thread_has_ended(thread) && !process_is_in_exec(thread->process);
    if (!is_there || !tasks_read_clock(tasks, thread->tid, &thread->clock)) {
        thread->is_gone |= is_there && tasks_has_gone(tasks, thread->tid) && !has_exited(thread);
        thread->clock.cpu_ns = last_known_cpu_ns(thread);
    }
    thread->sampled_ns = 0;
    bool has_run = thread->clock.cpu_ns != last.cpu_ns || thread->clock.turns != last.turns;
    thread->has_run_since_named |= has_run;
    if (thread_has_ended(thread))
        return has_run;
    thread->seen_ns = clock_now_ns();
    uint64_t used_ns = thread->clock.cpu_ns - MIN(last.cpu_ns, thread->clock.cpu_ns);
    thread->silent_ns = thread->has_been_heard ? 0 : thread->silent_ns + used_ns;
    thread->has_been_heard = false;
    if (used_ns > MILLISECOND_NS)
        thread->exit_ns = 0;
    if (used_ns && lacks_samples(thread))
        ask_for_samples(thread);
    return has_run;
}

uint64_t thread_now_ns(const struct thread *thread)
{
    uint64_t noted_ns = has_exited(thread) ? LOAD_RELAXED(thread->shared->last_ns) : UINT64_MAX;
    if (thread->is_gone || noted_ns <= thread->process->finder->followed_ns)
        return thread->is_gone ? thread->seen_ns : noted_ns;
    uint64_t now_ns = thread->process->end_ns ? thread->process->end_ns : clock_now_ns();
    return MIN(noted_ns, now_ns);
}

void thread_read_name(struct thread *thread)
{
    char name[THREAD_NAME_BYTES] = "";
    if (!thread_has_ended(thread) && thread->has_run_since_named) {
        uint64_t now_ns = clock_now_ns();
        tasks_read(&thread->process->tasks, thread->tid, "comm", name, sizeof name);
        thread->has_run_since_named =
            !*name || now_ns - MAX(thread->named_ns, thread->reported_ns) < NAMING_NS;
        thread->named_ns = now_ns;
    }
    if (!*name && thread->shared && thread_has_ended(thread))
        view_copy_text(&thread->process->view, thread->shared->last_name, name, sizeof name);
    if (*name)
        memcpy(thread->name, name, sizeof name);
}

void thread_link_outside(struct thread *thread, struct outside_link *link, bool hides_kernel,
                         bool is_from_start)
{
    struct task_clock clock = thread->clock;
    uint64_t system_ns = 0;
    if (hides_kernel && !is_from_start && tasks_read_clock(&thread->process->tasks, thread->tid, &clock))
        tasks_read_system_ns(&thread->process->tasks, thread->tid, &system_ns);
    link->thread = thread;
    thread->outside = (struct outside_account){.link = link,
                                               .hides_kernel = hides_kernel,
                                               .start_cpu_ns = clock.cpu_ns,
                                               .start_system_ns = system_ns};
}

/* The first thread stays until the process has gone. The kernel also says this of one that gains privileges.
 */
void thread_note_exit(struct thread *thread, uint64_t time_ns)
{
    thread->exit_ns = time_ns;
    if (thread->shared || thread->tid == thread->process->tasks.pid)
        return;
    thread->is_gone = thread->process->has_gone_threads = true;
    thread->seen_ns = time_ns;
}

/* It is what the samples leave over, less the half period that they lag by. The kernel's own coarse count
 * bounds it. */
uint64_t thread_take_hidden_ns(struct thread *thread)
{
    struct outside_account *account = &thread->outside;
    uint64_t explained_ns = account->start_cpu_ns + account->sampled_ns + OUTSIDE_SHORT_PERIOD_NS / 2,
             system_ns;
    uint64_t hidden_ns = thread->clock.cpu_ns - MIN(explained_ns, thread->clock.cpu_ns);
    if (!account->hides_kernel || thread->clock.cpu_ns == thread->reported_cpu_ns)
        return 0;
    if (tasks_read_system_ns(&thread->process->tasks, thread->tid, &system_ns)) {
        system_ns -= MIN(account->start_system_ns, system_ns);
        hidden_ns = MIN(MAX(hidden_ns, system_ns), system_ns + TASKS_SYSTEM_STEP_NS);
    } else if (account->has_lost_samples) {
        return 0;
    }
    uint64_t taken_ns = clock_advance(&account->kernel_ns, hidden_ns);
    account->hides_kernel = account->link;
    return thread_needs_outside_samples(thread) ? taken_ns : 0;
}
