#include "collect/harvest.h"

#include <linux/membarrier.h>
#include <stdalign.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/warning.h"
#include "collect/governor.h"
#include "collect/sources.h"
#include "collect/thread_profile.h"
#include "sources/wall/wall.h"

#define BUFFER_WAIT_NS (500 * MILLISECOND_NS)
#define RENEW_ABOVE_BYTES (64 * KIB)

/* Where one thread's data goes. */
struct destination {
    struct harvester *harvester;
    struct batch *batch;
    uint32_t series;       /* with no labels */
    unsigned buffers;      /* a mask of the value buffers to read */
    bool buffer_is_in_use; /* the owner may still be in the buffer: copy it, and leave it as it is */
    struct batch_cell *cell;
};

struct harvester harvester_start(void)
{
    return (struct harvester){.harvested_ns = clock_now_ns(),
                              .accounted_cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID)};
}

static uint64_t take_count(struct node *node)
{
    uint64_t count = (LOAD_RELAXED(node->count) - node->reported_count) & NODE_COUNT_MASK;
    if (count)
        node->reported_count += count;
    return count;
}

static void take_bucket(void *context, uint32_t bucket, uint64_t weight)
{
    struct destination *to = context;
    if (to->batch)
        batch_add_latency(to->batch, to->cell, bucket, weight);
}

static uint32_t series_of(const struct destination *to, const struct node *node)
{
    while (node->kind >= SITE_FUNCTION)
        node = node->parent;
    return batch_labelled_series(to->batch, to->series, node->kind == SITE_LABELS ? node->id : 0);
}

static void take_calls(struct destination *to, struct node *node)
{
    governor_note_node(node);
    uint64_t calls = take_count(node), unwinds = READ_AND_ZERO(node->unwinds),
             timed = READ_AND_ZERO(node->latency.timed);
    if (!(calls | unwinds | timed))
        return;

    struct batch_cell dropped = {0};
    struct batch_cell *cell = to->cell =
        to->batch ? batch_cell(to->batch, series_of(to, node), batch_node_path(to->batch, node)) : &dropped;
    cell->metrics[METRIC_CALLS] += calls;
    cell->metrics[METRIC_UNWINDS] += unwinds;
    if (timed) {
        latency_drain(&node->latency, take_bucket, to);
        uint64_t max_ns = READ_AND_ZERO(node->latency.max_ns);
        cell->timed += timed;
        cell->max_ns = MAX(cell->max_ns, max_ns);
    }
    to->cell = NULL;
}

static void take_values(struct destination *to, struct node *node)
{
    alignas(struct summary) char scratch[SUMMARY_MAX_BYTES];
    for (unsigned buffer = 0; buffer < 2; buffer++) {
        struct summary *summary = to->buffers & 1U << buffer ? LOAD_ACQUIRE(node->summaries[buffer]) : NULL;
        if (!summary || !summary->total)
            continue;
        memcpy(scratch, summary, summary_bytes(summary->capacity, summary->has_texts));
        if (!to->buffer_is_in_use)
            summary_init(summary, summary->capacity, summary->has_texts);
        if (to->batch)
            batch_add_values(to->batch, series_of(to, node), node, (struct summary *)scratch);
    }

    uint64_t only_counted = take_count(node);
    if (only_counted && to->batch) {
        struct summary *summary = summary_init(scratch, SUMMARY_SMALL, node->kind == SITE_TEXT);
        summary_add_unknown(summary, only_counted);
        batch_add_values(to->batch, series_of(to, node), node, summary);
    }
}

static void take_trie(struct destination *to, struct trie *trie)
{
    for (struct node *node = trie->root; node; node = LOAD_ACQUIRE(node->next))
        (site_is_value(node->kind) ? take_values : take_calls)(to, node);
}

static void take_retired(struct destination to, struct host_thread *thread)
{
    struct recorder *recorder = LOAD_ACQUIRE(thread->recorder);
    struct trie *trie = LOAD_ACQUIRE(recorder->retired);
    if (!trie || trie == LOAD_ACQUIRE(recorder->trie))
        return;
    registry_lock();
    registry_unlock();
    /* Samples refer to nodes. */
    struct sink sink = sources_sink(to.batch);
    thread_profile_empty_queue(thread, to.batch);
    wall_drop_stack(&sink, thread);
    to.buffers = BOTH_BUFFERS;
    to.buffer_is_in_use = false;
    if (!recorder->retired_inherited)
        take_trie(&to, trie);
    recorder->retired_inherited = false;
    STORE_RELEASE(recorder->retired, NULL);
    trie_destroy(trie);
}

static void take_samples(struct destination *to, struct host_thread *thread)
{
    bool has_exited = LOAD_ACQUIRE(thread->has_exited);
    uint64_t cpu_ns = clock_advance(&thread->reported_cpu_ns, host_thread_cpu_ns(thread));
    uint64_t wall_ns =
        clock_advance(&thread->reported_wall_ns, has_exited ? thread->last_wall_ns : clock_now_ns());
    struct sink sink = sources_sink(to->batch);
    thread_profile_read_queue(thread, to->batch);
    SOURCES_CALL(collect_thread, &sink, thread, wall_ns);
    thread_profile_flush(thread, to->batch, to->series, cpu_ns, wall_ns);
    to->harvester->accounted_cpu_ns += cpu_ns;
}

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

static struct destination destination_of(struct harvester *harvester, struct batch *batch,
                                         struct host_thread *thread)
{
    struct destination to = {.harvester = harvester, .batch = batch, .series = SERIES_OTHER};
    if (!batch)
        return to;

    char name[THREAD_NAME_BYTES] = "";
    host_thread_read_name(thread, wall_is_idle(thread), name);
    /* With no /proc. */
    if (!*name && thread->tid == getpid())
        memcpy(name, program_invocation_short_name, strnlen(program_invocation_short_name, sizeof name - 1));
    /* A thread that was never named has the program's name, whose digits are no pool's. */
    if (strncmp(name, program_invocation_short_name, THREAD_NAME_BYTES - 1) != 0)
        harvest_shorten_name(name);
    if (*name)
        to.series = batch_series(batch, name);
    return to;
}

static void take_gone(struct harvester *harvester, struct batch *batch, struct host_thread *thread)
{
    wall_mark_exited(thread);
    struct destination to = destination_of(harvester, batch, thread);
    struct recorder *recorder = LOAD_ACQUIRE(thread->recorder);
    thread_profile_empty_queue(thread, batch);
    take_samples(&to, thread);
    if (!recorder)
        return;
    /* Pairs with the end of the thread's last hook, which may have come after has_exited. */
    (void)LOAD_ACQUIRE(recorder->stack.top);
    governor_note_thread(recorder);
    to.buffers = BOTH_BUFFERS;
    take_trie(&to, LOAD_ACQUIRE(recorder->trie));
    take_retired(to, thread);
    harvester->has_seen_refusal |= arena_take_refusal(LOAD_RELAXED(recorder->trie)->arena);
}

/* A thread that joins from its very last destructor is never marked as exited, so now and then
 * every thread must be checked. */
static void sweep(struct harvester *harvester, struct batch *batch, bool check_every_thread)
{
    atomic_store(&registry.needs_sweep, false);
    atomic_store(&registry.has_exited_threads, false);
    struct host_thread *_Atomic *link = &registry.first;
    for (struct host_thread *thread = LOAD_ACQUIRE(*link), *next; thread; thread = next) {
        next = LOAD_ACQUIRE(thread->next);
        bool may_have_gone = check_every_thread || thread->is_inherited || LOAD_ACQUIRE(thread->has_exited);
        if (may_have_gone && registry_has_gone(thread)) {
            registry_unlink(link, thread);
            if (!thread->is_inherited)
                take_gone(harvester, batch, thread);
            thread_profile_destroy(thread);
            registry_release(thread);
            continue;
        }
        if (LOAD_RELAXED(thread->has_exited))
            atomic_store(&registry.has_exited_threads, true);
        struct recorder *recorder = LOAD_ACQUIRE(thread->recorder);
        if (recorder && LOAD_ACQUIRE(recorder->retired))
            take_retired(destination_of(harvester, batch, thread), thread);
        link = &thread->next;
    }
}

void harvest_finished(struct harvester *harvester, struct batch *batch)
{
    sweep(harvester, batch, false);
}

/* After this, each thread either sees its new buffer or is seen to be in one. */
static void flip_buffers(void)
{
    uint64_t deadline_ns = clock_now_ns() + BUFFER_WAIT_NS;
    bool has_flipped = false;
    REGISTRY_EACH_RECORDER (recorder) {
        if (!LOAD_RELAXED(recorder->has_values) || recorder->has_unread_buffer)
            continue;
        recorder->buffer_deadline_ns = deadline_ns;
        STORE_RELEASE(recorder->buffer, !LOAD_RELAXED(recorder->buffer));
        recorder->has_unread_buffer = has_flipped = true;
    }
    if (!has_flipped || (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0) == 0 &&
                         syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0) == 0))
        return;
    /* A sandbox has refused. No processor holds a store back for anything like this long. */
    event_sleep(MILLISECOND_NS);
}

static void wait_for_buffer(struct destination *to, struct recorder *recorder, bool is_last)
{
    if (!recorder->has_unread_buffer)
        return;
    unsigned old_buffer = 1U << !LOAD_RELAXED(recorder->buffer);
    while ((to->buffer_is_in_use = LOAD_ACQUIRE(recorder->buffers_in_use) & old_buffer) &&
           clock_now_ns() < recorder->buffer_deadline_ns)
        event_sleep(MILLISECOND_NS / 10);
    recorder->has_unread_buffer = to->buffer_is_in_use;
    to->buffers = !to->buffer_is_in_use || is_last ? old_buffer : 0;
}

/* Threads that are not registered are seen only as the rest of the process's CPU time. */
static void take_other_threads(struct harvester *harvester, struct batch *batch)
{
    uint64_t agent_total_ns = 0;
    for (unsigned i = 0; i < AGENT_THREADS; i++)
        agent_total_ns += registry.agent_tids[i] ? clock_thread_cpu_ns(registry.agent_tids[i]) : 0;
    uint64_t agent_ns = clock_advance(&harvester->agent_cpu_ns, agent_total_ns);
    harvester->accounted_cpu_ns += agent_ns;

    /* Running threads have gone on since they were read, and that time is still theirs. */
    uint64_t process_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID), unread_ns = 0;
    if (!process_ns)
        warning_post(WARNING_NO_CLOCK, "CPU time will be missing, because clock_gettime has been refused");
    REGISTRY_EACH (thread) {
        uint64_t reported_ns = thread->reported_cpu_ns;
        unread_ns += clock_advance(&reported_ns, host_thread_cpu_ns(thread));
    }
    uint64_t other_ns = clock_advance(&harvester->accounted_cpu_ns, process_ns - MIN(unread_ns, process_ns));

    uint64_t calls = READ_AND_ZERO(recording.unplaced_calls);
    uint64_t lost_timings = READ_AND_ZERO(recording.lost_timings),
             lost_values = READ_AND_ZERO(recording.lost_values);
    if (!batch)
        return;
    batch_cell(batch, batch_series(batch, AGENT_SERIES_NAME), PATH_AGENT)->metrics[METRIC_CPU] += agent_ns;
    batch_cell(batch, SERIES_OTHER, PATH_UNSAMPLED)->metrics[METRIC_CPU] += other_ns;
    batch_cell(batch, SERIES_OTHER, PATH_TRUNCATED)->metrics[METRIC_CALLS] += calls;
    batch->has_counts =
        LOAD_RELAXED(recording.has_counts) || LOAD_RELAXED(recording.is_instrumented) || calls;
    batch->health.lost_timings += lost_timings;
    batch->health.lost_values += lost_values;
    harvester->has_seen_refusal |= calls > 0;
}

/* A buffer that its owner was still in at the last harvest has to be read before the next flip. */
static void take_late_buffers(struct harvester *harvester, struct batch *batch)
{
    REGISTRY_EACH_RECORDER (recorder) {
        if (!recorder->has_unread_buffer)
            continue;
        struct destination to = destination_of(harvester, batch, thread);
        wait_for_buffer(&to, recorder, false);
        take_trie(&to, LOAD_ACQUIRE(recorder->trie));
    }
}

void harvest_all(struct harvester *harvester, struct batch *batch, bool is_last)
{
    sweep(harvester, batch, true);
    take_late_buffers(harvester, batch);
    flip_buffers();
    REGISTRY_EACH (thread) {
        struct destination to = destination_of(harvester, batch, thread);
        struct recorder *recorder = LOAD_ACQUIRE(thread->recorder);
        if (recorder) {
            governor_note_thread(recorder);
            wait_for_buffer(&to, recorder, is_last);
            take_trie(&to, LOAD_ACQUIRE(recorder->trie));
            take_retired(to, thread);
        }
        /* Last, so that no sample is left waiting with a path of this batch. */
        take_samples(&to, thread);
    }
    take_other_threads(harvester, batch);
    struct sink sink = sources_sink(batch);
    uint64_t elapsed_ns = clock_advance(&harvester->harvested_ns, clock_now_ns());
    SOURCES_CALL(collect, &sink, elapsed_ns);
    governor_report(batch);
    if (!batch)
        return;
    batch->has_heap = sink.has_heap;
    batch_attribute_time(batch);
}

void harvest_request_renewals(struct harvester *harvester)
{
    bool is_short = harvester->has_seen_refusal;
    harvester->has_seen_refusal = false;
    REGISTRY_EACH_RECORDER (recorder)
        is_short |= arena_take_refusal(LOAD_ACQUIRE(recorder->trie)->arena);
    REGISTRY_EACH_RECORDER (recorder) {
        struct trie *trie = LOAD_ACQUIRE(recorder->trie);
        /* A long-running call that began under [truncated] needs a renewal to get out. */
        if (is_short && (arena_bytes(trie->arena) > RENEW_ABOVE_BYTES || LOAD_RELAXED(trie->has_truncated)))
            recorder_request(recorder, REQUEST_RENEW);
    }
}
