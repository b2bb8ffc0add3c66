#include "perf/sampler.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/warning.h"
#include "collect/thread_profile.h"
#include "perf/copied_stack.h"
#include "perf/kernel_code.h"
#include "perf/refusal.h"

#define REVIEW_PERIOD_NS (500 * MILLISECOND_NS)

enum {
    ENOUGH_SAMPLES = 200,
    /* A thread that starts this many between two reviews keeps the short period, for them to inherit. */
    MANY_STARTS = 3,
    /* Of more threads than this that lose their tap at once, the idle ones get no other until they run. */
    CROWD_THREADS = 64,
    MOST_DESCRIPTORS = 1 << 16,
};

/* A thread that some tap samples. If several do, as after it has been given its own, only this one is heard.
 */
struct followed {
    struct outside_link link;
    struct followed *next; /* in its bucket */
    pid_t pid, tid;
    struct tap *tap, *last_tap; /* the second is being replaced, and may have records waiting */
    uint64_t wanted_period_ns;
    unsigned samples, starts; /* the second since the last review */
    bool has_run;             /* the same */
    bool is_idle;             /* between the two reviews before that */
    bool is_dropped;          /* by the review that is under way */
};

#define FOLLOWED_EACH(followed, sampler)                                                                     \
    for (struct followed * (followed) = next_followed(sampler, NULL), *following;                            \
         (followed) && (following = next_followed(sampler, followed), true); (followed) = following)

static size_t bucket_of(const struct perf_sampler *sampler, pid_t tid)
{
    return (size_t)tid % ARRAY_LEN(sampler->buckets);
}

static struct followed *next_followed(const struct perf_sampler *sampler, const struct followed *last)
{
    struct followed *next = last ? last->next : NULL;
    for (size_t i = last ? bucket_of(sampler, last->tid) + 1 : 0; !next && i < ARRAY_LEN(sampler->buckets);
         i++)
        next = sampler->buckets[i];
    return next;
}

/* Where it is, or would go. */
static struct followed **place_of(struct perf_sampler *sampler, pid_t tid)
{
    struct followed **place = &sampler->buckets[bucket_of(sampler, tid)];
    while (*place && (*place)->tid != tid)
        place = &(*place)->next;
    return place;
}

static void release_tap(struct perf_sampler *sampler, struct tap *tap)
{
    if (!tap || --tap->users)
        return;
    tap_destroy(tap);
    sampler->tap_count--;
}

static void forget(struct perf_sampler *sampler, struct followed *followed)
{
    *place_of(sampler, followed->tid) = followed->next;
    if (followed->link.thread)
        followed->link.thread->outside.link = NULL;
    release_tap(sampler, followed->tap);
    release_tap(sampler, followed->last_tap);
    free(followed);
}

/* Keeps the taps of `like`. Returns NULL if there is no memory. */
static struct followed *add(struct perf_sampler *sampler, pid_t pid, pid_t tid, const struct followed *like)
{
    struct followed *followed = malloc(sizeof *followed), **place = place_of(sampler, tid);
    if (!followed)
        return NULL;
    *followed = (struct followed){.pid = pid,
                                  .tid = tid,
                                  .tap = like->tap,
                                  .wanted_period_ns = like->wanted_period_ns,
                                  .has_run = true};
    followed->tap->users++;
    if (*place)
        forget(sampler, *place);
    return *place_of(sampler, tid) = followed;
}

static int open_rings(struct perf_sampler *sampler)
{
    if (!sampler->rings.count && !sampler->refusal &&
        !(sampler->refusal = rings_open(&sampler->rings, sampler->owner.epoll)))
        sampler->most_taps =
            (unsigned)MIN(kernel_limit(RLIMIT_NOFILE) / 2, MOST_DESCRIPTORS) / sampler->rings.count;
    return sampler->refusal;
}

static int open_tap(struct perf_sampler *sampler, pid_t tid, uint64_t period_ns, bool waits_for_exec,
                    struct tap **out)
{
    int error = sampler->tap_count < sampler->most_taps
                    ? tap_open(&sampler->rings, tid,
                               (struct tap_options){period_ns, sampler->kernel, waits_for_exec}, out)
                    : EMFILE;
    sampler->tap_count += !error;
    return error;
}

static bool may_see_kernel(const struct perf_sampler *sampler)
{
    struct tap *tap;
    if (tap_open(&sampler->rings, 0, (struct tap_options){SECOND_NS, KERNEL_TIME, true}, &tap) != 0)
        return false;
    tap_destroy(tap);
    return true;
}

static int prepare(struct perf_sampler *sampler)
{
    bool is_first = !sampler->rings.count;
    int error = open_rings(sampler);
    if (!error && is_first)
        sampler->kernel = may_see_kernel(sampler) ? KERNEL_TIME : KERNEL_HIDDEN;
    return error;
}

/* When descriptors run out, a thread that has not run lately gives up its own. */
static void make_room(struct perf_sampler *sampler)
{
    if (sampler->tap_count < sampler->most_taps || !sampler->may_have_idle_taps)
        return;
    sampler->may_have_idle_taps = false;
    FOLLOWED_EACH (followed, sampler)
        if (followed->is_idle && !followed->has_run && followed->tap->users == 1)
            forget(sampler, followed);
}

static struct followed *start_following(struct perf_sampler *sampler, struct followed model, const char *name,
                                        bool waits_for_exec)
{
    int error = prepare(sampler);
    if (!error) {
        make_room(sampler);
        error = open_tap(sampler, model.tid, MIN(model.wanted_period_ns, OUTSIDE_SHORT_PERIOD_NS),
                         waits_for_exec, &model.tap);
    }
    if (error && error != ESRCH)
        refusal_of_samples(error, name);
    if (error)
        return NULL;
    model.tap->users++;
    struct followed *followed = add(sampler, model.pid, model.tid, &model);
    release_tap(sampler, model.tap);
    return followed;
}

void perf_sampler_follow(struct perf_sampler *sampler, pid_t pid, const char *name, uint64_t period_ns,
                         bool waits_for_exec)
{
    struct followed model = {.pid = pid, .tid = pid, .wanted_period_ns = period_ns};
    if (!*place_of(sampler, pid) && start_following(sampler, model, name, waits_for_exec) && waits_for_exec)
        sampler->awaited = pid;
}

static bool sample_thread(struct outside_sampler *hook, struct thread *thread)
{
    struct perf_sampler *sampler = (struct perf_sampler *)hook;
    struct process *process = thread->process;
    struct followed *followed = *place_of(sampler, thread->tid);
    struct followed model = {
        .pid = process->tasks.pid, .tid = thread->tid, .wanted_period_ns = process->settings->period_ns};
    if (!followed && (followed = start_following(sampler, model, process->name, false)))
        loaded_code_enter(&process->code, thread->tid);
    if (followed && !followed->link.thread)
        thread_link_outside(thread, &followed->link, sampler->kernel == KERNEL_HIDDEN, false);
    return followed;
}

static bool is_allowed(struct outside_sampler *hook)
{
    return prepare((struct perf_sampler *)hook) == 0;
}

void perf_sampler_init(struct perf_sampler *sampler, struct perf_owner owner)
{
    *sampler =
        (struct perf_sampler){.hook = {.is_allowed = is_allowed, .sample = sample_thread}, .owner = owner};
}

bool perf_sampler_show_kernel(struct perf_sampler *sampler, struct modules *modules)
{
    if (prepare(sampler) || sampler->kernel == KERNEL_HIDDEN) {
        refusal_of_kernel_frames();
        return false;
    }
    if (!kernel_code_load(modules))
        refusal_of_kernel_names();
    sampler->kernel = KERNEL_FRAMES;
    return sampler->hook.replaces_timers = true;
}

static struct process *process_of(const struct perf_sampler *sampler, pid_t pid)
{
    struct process *process = sampler->owner.find(sampler->owner.context, pid);
    return process && !process->end_ns ? process : NULL;
}

/* NULL while its process is not being reported. `start_ns` is 0 unless it has just started. */
static struct thread *thread_of(struct perf_sampler *sampler, struct followed *followed, uint64_t start_ns)
{
    struct process *process = followed->link.thread ? NULL : process_of(sampler, followed->pid);
    struct thread *thread = process ? threads_find_or_add(process, followed->tid, start_ns) : NULL;
    if (thread && !thread->outside.link) {
        thread_link_outside(thread, &followed->link, sampler->kernel == KERNEL_HIDDEN, start_ns);
        followed->wanted_period_ns = process->settings->period_ns;
    }
    return followed->link.thread;
}

static void take_sample(struct perf_sampler *sampler, struct followed *followed, const struct tap *tap,
                        const struct sample_record *record)
{
    followed->samples += followed->samples < ENOUGH_SAMPLES;
    followed->has_run = true;
    struct thread *thread = thread_of(sampler, followed, 0);
    if (!thread || !thread_needs_outside_samples(thread))
        return;
    struct sample *sample = copied_stack_walk(thread, record);
    sample->weight_ns = tap->options.period_ns;
    thread_profile_add_sample(thread, sample);
    /* The last reading of its clock has some of that time already. */
    uint64_t since_ns = record->stamp.time_ns - MIN(thread->seen_ns, record->stamp.time_ns);
    thread->sampled_ns -= MIN(sample->weight_ns - MIN(since_ns, sample->weight_ns), thread->sampled_ns);
}

/* A recorder shows its own threads. */
static void note_start(struct perf_sampler *sampler, struct followed *parent, struct tap *tap,
                       const struct task_record *record, uint64_t time_ns)
{
    pid_t pid = (pid_t)record->pid, tid = (pid_t)record->tid;
    const struct followed *known = *place_of(sampler, tid);
    if (known && known->pid == pid)
        return;
    struct followed *child =
        add(sampler, pid, tid, &(struct followed){.tap = tap, .wanted_period_ns = parent->wanted_period_ns});
    parent->starts++;
    if (pid == tid)
        sampler->owner.on_fork(sampler->owner.context, parent->pid, pid, time_ns);
    const struct process *process = child ? process_of(sampler, pid) : NULL;
    struct thread *thread = process && !process->view.shared ? thread_of(sampler, child, time_ns) : NULL;
    if (thread && parent->link.thread && !*thread->name)
        memcpy(thread->name, parent->link.thread->name, sizeof thread->name);
}

static void note_name(struct perf_sampler *sampler, struct followed *followed,
                      const struct name_record *record, uint64_t time_ns)
{
    char name[THREAD_NAME_BYTES] = "";
    memcpy(name, record->name, strnlen(record->name, sizeof name - 1));
    bool is_exec = record->header.misc & PERF_RECORD_MISC_COMM_EXEC;
    if (is_exec)
        sampler->owner.on_exec(sampler->owner.context, followed->pid, name, time_ns);
    struct thread *thread = is_exec ? thread_of(sampler, followed, time_ns) : followed->link.thread;
    if (thread)
        memcpy(thread->name, name, sizeof name);
}

static void note_mapping(struct perf_sampler *sampler, const struct mapping_record *record)
{
    struct process *process = process_of(sampler, (pid_t)record->pid);
    if (!process)
        return;
    loaded_code_add(&process->code, (struct region){.start = record->start,
                                                    .end = record->start + record->size_bytes,
                                                    .file_offset = record->file_offset,
                                                    .inode = record->inode,
                                                    .device = (uint64_t)record->major << 32 | record->minor,
                                                    .path = record->path});
    /* The kernel maps the program first. */
    struct address_space *space =
        process->program || process->view.shared ? NULL : loaded_code_enter_as_known(&process->code, 0);
    struct mapping mapping;
    if (space && space->find(space, record->start, &mapping))
        process->program = mapping.image;
}

static void note_exit(struct perf_sampler *sampler, struct followed *followed, uint64_t time_ns)
{
    if (followed->link.thread)
        thread_note_exit(followed->link.thread, time_ns);
    forget(sampler, followed);
}

static struct tap *tap_heard(const struct followed *followed, const struct record_stamp *stamp)
{
    if (followed && tap_has_written(followed->tap, stamp))
        return followed->tap;
    return followed && followed->last_tap && tap_has_written(followed->last_tap, stamp) ? followed->last_tap
                                                                                        : NULL;
}

/* Any thread that calls exec takes over the id of the first, which has exited by then. */
static struct followed *note_new_leader(struct perf_sampler *sampler, const struct record_stamp *stamp)
{
    FOLLOWED_EACH (followed, sampler) {
        if (followed->pid != (pid_t)stamp->pid || !tap_heard(followed, stamp))
            continue;
        struct followed *leader = add(sampler, followed->pid, followed->pid, followed);
        note_exit(sampler, followed, stamp->time_ns);
        return leader;
    }
    return NULL;
}

static void handle(void *context, const struct perf_event_header *record)
{
    struct perf_sampler *sampler = context;
    const struct record_stamp *stamp = record_stamp_of(record);
    struct followed *writer = *place_of(sampler, (pid_t)stamp->tid);
    if (!writer && record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC)
        writer = note_new_leader(sampler, stamp);
    struct tap *tap = tap_heard(writer, stamp);
    if (!tap)
        return;
    if (writer->tid == sampler->awaited)
        sampler->awaited = 0;
    const struct name_record *name = (const struct name_record *)record;
    if (record->type == PERF_RECORD_SAMPLE)
        take_sample(sampler, writer, tap, (const struct sample_record *)record);
    else if (record->type == PERF_RECORD_FORK)
        note_start(sampler, writer, tap, (const struct task_record *)record, stamp->time_ns);
    else if (record->type == PERF_RECORD_COMM && *place_of(sampler, (pid_t)name->tid))
        note_name(sampler, *place_of(sampler, (pid_t)name->tid), name, stamp->time_ns);
    else if (record->type == PERF_RECORD_MMAP2)
        note_mapping(sampler, (const struct mapping_record *)record);
    else if (record->type == PERF_RECORD_EXIT)
        note_exit(sampler, writer, stamp->time_ns);
}

/* The time of lost samples is still on the clocks. Threads whose start was lost are found as any other is. */
static void note_loss(struct perf_sampler *sampler)
{
    warning_post(
        WARNING_LOST_SAMPLES,
        "some samples were lost, because the collector did not keep up with the kernel. Their CPU time "
        "is shown as [unsampled]");
    sampler->may_have_lost_exits = true;
    FOLLOWED_EACH (followed, sampler)
        if (followed->link.thread)
            followed->link.thread->outside.has_lost_samples = true;
}

void perf_sampler_read(struct perf_sampler *sampler, uint64_t until_ns)
{
    if (!rings_read(&sampler->rings, until_ns, handle, sampler))
        note_loss(sampler);
}

/* 0 for a thread that has its recorder's samples, and is best left alone. */
static uint64_t period_for(const struct followed *followed)
{
    struct thread *thread = followed->link.thread;
    uint64_t now_ns = followed->tap->options.period_ns, wanted_ns = followed->wanted_period_ns;
    if (followed->samples == ENOUGH_SAMPLES && thread && !thread_needs_outside_samples(thread))
        return 0;
    if (followed->starts >= MANY_STARTS)
        return MIN(wanted_ns, OUTSIDE_SHORT_PERIOD_NS);
    return followed->samples == ENOUGH_SAMPLES && !followed->starts ? wanted_ns : now_ns;
}

/* An inherited event cannot be changed or closed alone, so all who share the tap get one of their own. One
 * that the kernel now refuses, as after setuid, stays with the old. Returns whether the thread is still
 * followed. */
static bool replace_tap(struct perf_sampler *sampler, struct followed *followed)
{
    uint64_t period_ns = period_for(followed);
    if (!period_ns || (!followed->has_run && !followed->starts && followed->tap->users > CROWD_THREADS))
        return false;
    struct tap *tap;
    if (open_tap(sampler, followed->tid, period_ns, false, &tap) == 0) {
        tap->users++;
        followed->last_tap = followed->tap;
        followed->tap = tap;
    }
    return true;
}

static bool has_gone(const struct followed *followed)
{
    return KERNEL(tgkill, followed->pid, followed->tid, 0) == -ESRCH;
}

void perf_sampler_review(struct perf_sampler *sampler)
{
    if (!sampler->tap_count || clock_now_ns() < sampler->review_due_ns)
        return;
    FOLLOWED_EACH (followed, sampler)
        followed->tap->is_unsuited |= period_for(followed) != followed->tap->options.period_ns;
    FOLLOWED_EACH (followed, sampler)
        followed->is_dropped = (followed->tap->is_unsuited && !replace_tap(sampler, followed)) ||
                               (sampler->may_have_lost_exits && has_gone(followed));
    sampler->may_have_lost_exits = false;
    perf_sampler_read(sampler, clock_now_ns());
    FOLLOWED_EACH (followed, sampler) {
        release_tap(sampler, followed->last_tap);
        followed->last_tap = NULL;
        followed->is_idle = !followed->has_run && !followed->starts;
        followed->has_run = false;
        followed->starts = 0;
        followed->tap->is_unsuited = false;
        if (followed->is_dropped)
            forget(sampler, followed);
    }
    sampler->may_have_idle_taps = true;
    sampler->awaited = sampler->review_due_ns ? 0 : sampler->awaited;
    sampler->review_due_ns = clock_now_ns() + REVIEW_PERIOD_NS;
}
