/* The reporter wakes once in each round, and each thread's time is divided into spans of one round or more. A
 * span gets one sample, at a random instant, which is weighted by the span's length. Both lengths are chosen
 * before they begin, so the choice favours no state. They keep the cost low: a thread that stays in one state
 * gets long spans, and a process that uses little CPU gets long rounds. */
#include "sources/wall/wall.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

/* The longest span, and the longest that an unknown thread goes unnoticed, unless threads are many. */
#define LONGEST_SPAN_NS (250 * MILLISECOND_NS)
/* With many threads, what each adds to the longest span and to the gap between two scans of /proc. */
#define SPAN_PER_THREAD_NS MILLISECOND_NS
/* How far back the process's use of the CPU is remembered. */
#define CPU_HISTORY_NS (2 * SECOND_NS)
#define NEVER UINT64_MAX

enum {
    /* Samples that read /proc cost some ten times those that read only a clock. */
    COSTLY_SAMPLES_PER_ROUND = 4,
    LONGEST_ROUND_PERIODS = 10,
    STEADY_TIME_PER_SPAN = 8,
    SPANS_PER_INTERVAL = 4,
    STACK_READ_TRIES = 3,
};

/* Kept outside the host_thread, so that sampling idle threads does not touch a page for each. */
struct wall_thread {
    struct host_thread *thread;
    pid_t tid;
    size_t position; /* in the schedule */
    uint64_t span_start_ns, span_end_ns, steady_since_ns;
    uint64_t cpu_ns, seen_ns;         /* both clocks at the last sample */
    enum wall_state state;            /* at the last sample */
    uint64_t weights_ns[WALL_STATES]; /* that the sink has not been given yet */
    bool has_sample, has_sample_since_harvest, has_stack, was_costly;
    bool follows_known; /* every older thread in the registry is in the schedule too */
};

/* Small, so that a round passes over a thousand idle threads in a microsecond. */
struct schedule_entry {
    uint64_t due_ns; /* NEVER once the thread has exited */
    struct wall_thread *own;
};

static struct wall {
    struct schedule_entry *schedule;
    size_t count, capacity, living, costly;
    uint64_t round_ns, round_end_ns, wake_ns, scan_due_ns, random;
    uint64_t recent_cpu_ns; /* decays; CPU_HISTORY_NS for a process that keeps one core busy */
} wall;

static struct wall_thread **slot_of(struct host_thread *thread)
{
    return (struct wall_thread **)thread->source_state[SOURCE_WALL];
}

static void begin_first_span(struct wall_thread *own)
{
    own->span_start_ns = own->span_end_ns = own->steady_since_ns = clock_now_ns();
    own->has_sample = false;
    wall.schedule[own->position].due_ns = 0;
}

/* Schedules the thread if it is new. Returns NULL if there is no memory. */
static struct wall_thread *find_or_add(struct host_thread *thread)
{
    if (*slot_of(thread))
        return *slot_of(thread);
    if (wall.count == wall.capacity) {
        size_t capacity = MAX(2 * wall.capacity, 16);
        struct schedule_entry *schedule = realloc(wall.schedule, capacity * sizeof *schedule);
        if (!schedule)
            return NULL;
        wall.schedule = schedule;
        wall.capacity = capacity;
    }
    struct wall_thread *own = *slot_of(thread) = malloc(sizeof *own);
    if (!own)
        return NULL;
    *own = (struct wall_thread){.thread = thread, .tid = thread->tid, .position = wall.count};
    wall.schedule[wall.count++].own = own;
    begin_first_span(own);
    wall.living++;
    return own;
}

static void set_costly(struct wall_thread *own, bool is_costly)
{
    wall.costly += (size_t)is_costly - own->was_costly;
    own->was_costly = is_costly;
}

static void stop_sampling(struct wall_thread *own)
{
    wall.living -= wall.schedule[own->position].due_ns != NEVER;
    wall.schedule[own->position].due_ns = NEVER;
    set_costly(own, false);
}

static void remove_thread(struct host_thread *thread)
{
    struct wall_thread *own = *slot_of(thread);
    if (!own)
        return;
    stop_sampling(own);
    struct schedule_entry last = wall.schedule[--wall.count];
    wall.schedule[last.own->position = own->position] = last;
    free(own);
}

bool wall_is_idle(struct host_thread *thread)
{
    return *slot_of(thread) && clock_now_ns() - (*slot_of(thread))->steady_since_ns > SECOND_NS;
}

void wall_mark_exited(struct host_thread *thread)
{
    const struct wall_thread *own = *slot_of(thread);
    registry_mark_exited(thread, own ? own->cpu_ns : 0, own ? own->seen_ns : 0);
}

static void hand_over_weights(struct sink *sink, struct wall_thread *own)
{
    sink->add_wall_time(own->thread, own->weights_ns);
    memset(own->weights_ns, 0, sizeof own->weights_ns);
}

static void set_stack(struct sink *sink, struct wall_thread *own, const struct sample *sample)
{
    hand_over_weights(sink, own);
    own->has_stack = sink->set_sleeping_stack(own->thread, sink->batch, sample);
}

void wall_drop_stack(struct sink *sink, struct host_thread *thread)
{
    if (*slot_of(thread))
        set_stack(sink, *slot_of(thread), NULL);
}

/* Working space for reading a sleeping stack. */
static struct walker walker;
static uint8_t stack_window[4 * KIB];
static struct machine_frame frames[SAMPLE_MAX_DEPTH];
static _Alignas(struct sample) uint8_t sample_memory[SAMPLE_BYTES(SAMPLE_MAX_ANCHORS, SAMPLE_MAX_DEPTH)];

static const struct sample *write_sample(const struct host_thread *thread, enum task_state state)
{
    const struct recorder *recorder = LOAD_ACQUIRE(thread->recorder);
    struct sample *sample = (struct sample *)sample_memory;
    struct trace none = {0}, trace = {.frames = frames, .capacity = SAMPLE_MAX_DEPTH};
    walker.stack = (struct memory_reader){
        .window = stack_window, .window_bytes = sizeof stack_window, .is_shared = true};
    enum walk_end end = state == TASK_ASLEEP ? sample_walk(&walker, recorder, &none, &trace) : WALK_LOST;
    sample_write(sample, recorder, &none, &trace, end);
    sample->is_blocked = state == TASK_HIDDEN;
    sample->labels = LOAD_RELAXED(thread->labels);
    return sample;
}

/* Reads a sleeping thread's stack from outside: it gets no signal, and is not held up if it wakes. `*cpu_ns`
 * is its CPU clock, just read, and is brought up to date. `*sample` is valid until the next call. */
static enum wall_state read_stack(const struct host_thread *thread, uint64_t *cpu_ns,
                                  const struct sample **sample)
{
    for (unsigned tries = 0; tries < STACK_READ_TRIES; tries++) {
        enum task_state state = tasks_read_state(thread->tid, &walker.start);
        if (state == TASK_RUNNING)
            return tries ? WALL_UNKNOWN : WALL_RUNNING;
        *sample = write_sample(thread, state);
        /* A thread whose clock has not moved has not run, and so has not changed its stack. */
        uint64_t before_ns = *cpu_ns;
        *cpu_ns = clock_thread_cpu_ns(thread->tid);
        if (*cpu_ns == before_ns)
            return WALL_ASLEEP;
        if (state == TASK_HIDDEN)
            return WALL_RUNNING;
    }
    return WALL_UNKNOWN;
}

/* The CPU clock alone shows a thread that has not run since the last sample, or has done nothing else. */
static void find_state(struct sink *sink, struct wall_thread *own, uint64_t cpu_ns, uint64_t now_ns)
{
    uint64_t used_ns = cpu_ns - own->cpu_ns, elapsed_ns = now_ns - own->seen_ns;
    bool is_still_asleep = !used_ns && own->state == WALL_ASLEEP && own->has_stack;
    bool is_busy = used_ns >= elapsed_ns - elapsed_ns / 64;
    wall.recent_cpu_ns += MIN(used_ns, elapsed_ns);
    set_costly(own, !is_still_asleep && !is_busy);
    own->cpu_ns = cpu_ns;
    own->seen_ns = now_ns;
    if (is_busy)
        own->state = WALL_RUNNING;
    if (!own->was_costly)
        return;
    const struct sample *sample;
    own->steady_since_ns = now_ns;
    own->state = read_stack(own->thread, &own->cpu_ns, &sample);
    if (own->state == WALL_ASLEEP)
        set_stack(sink, own, sample);
}

static void begin_span(struct wall_thread *own, uint64_t start_ns, uint64_t most_ns)
{
    uint64_t longest_ns = MAX(LONGEST_SPAN_NS, wall.living * SPAN_PER_THREAD_NS);
    uint64_t span_ns = MIN((start_ns - own->steady_since_ns) / STEADY_TIME_PER_SPAN, longest_ns);
    span_ns = MIN(MAX(span_ns, wall.costly * wall.round_ns / COSTLY_SAMPLES_PER_ROUND), most_ns);
    /* One that is no longer than a round is simply the next round. */
    span_ns = span_ns > wall.round_ns ? span_ns : 1;
    own->span_start_ns = start_ns;
    own->span_end_ns = start_ns + span_ns;
    wall.schedule[own->position].due_ns = start_ns + random_next(&wall.random) % span_ns;
}

static void take_sample(struct sink *sink, struct wall_thread *own, uint64_t most_ns)
{
    uint64_t cpu_ns = clock_thread_cpu_ns(own->tid), now_ns = clock_now_ns();
    if (!cpu_ns || cpu_ns != own->cpu_ns) {
        sink->read_queue(own->thread, sink->batch);
        if (!cpu_ns && registry_has_gone(own->thread))
            wall_mark_exited(own->thread);
        if (LOAD_ACQUIRE(own->thread->has_exited))
            return stop_sampling(own);
    }
    /* A late sample weighs more. Otherwise busy spells, which make it late, would count for too little. */
    uint64_t end_ns = MAX(MAX(own->span_end_ns, wall.round_end_ns), now_ns);
    if (sink->batch) {
        find_state(sink, own, cpu_ns, now_ns);
        own->weights_ns[own->state] += MAX(end_ns - own->span_start_ns, 1);
        own->has_sample = own->has_sample_since_harvest = true;
    }
    begin_span(own, end_ns, most_ns);
}

/* Returns whether any thread was new. */
static bool schedule_new_threads(void)
{
    size_t count = wall.count;
    if (READ_AND_ZERO(registry.has_new_threads))
        REGISTRY_EACH (thread) {
            struct wall_thread *own = thread->is_inherited ? NULL : find_or_add(thread);
            if (own && own->follows_known)
                break;
            if (own)
                own->follows_known = true;
        }
    return wall.count > count;
}

static void find_threads(uint64_t now_ns)
{
    schedule_new_threads();
    unsigned count = now_ns < wall.scan_due_ns ? 0 : tasks_count();
    if (count <= wall.living + AGENT_THREADS)
        return;
    registry_discover();
    uint64_t least_gap_ns = schedule_new_threads() ? 0 : LONGEST_SPAN_NS;
    wall.scan_due_ns = now_ns + MAX(count * SPAN_PER_THREAD_NS, least_gap_ns);
}

/* A fixed period would line up with the host's own timers. */
static void begin_round(uint64_t start_ns, uint64_t most_ns)
{
    uint64_t passed_ns = wall.round_ns + start_ns - MIN(wall.round_end_ns, start_ns);
    wall.recent_cpu_ns =
        (uint64_t)((__uint128_t)wall.recent_cpu_ns * CPU_HISTORY_NS / (CPU_HISTORY_NS + passed_ns));
    uint64_t affordable_ns = recording.period_ns * CPU_HISTORY_NS /
                             MAX(wall.recent_cpu_ns, CPU_HISTORY_NS / LONGEST_ROUND_PERIODS);
    wall.round_ns = MAX(recording.period_ns, MIN(affordable_ns, MIN(most_ns, LONGEST_SPAN_NS)));
    wall.round_end_ns = start_ns + wall.round_ns;
    wall.wake_ns = start_ns + random_next(&wall.random) % wall.round_ns;
}

static uint64_t run_round(struct sink *sink, uint64_t interval_ns)
{
    uint64_t now_ns = clock_now_ns(), most_ns = interval_ns / SPANS_PER_INTERVAL;
    if (LOAD_RELAXED(registry.has_new_threads) && wall.round_end_ns > now_ns + 2 * wall.round_ns)
        begin_round(now_ns, most_ns);
    if (now_ns < wall.wake_ns)
        return wall.wake_ns;

    find_threads(now_ns);
    wall.round_end_ns = MAX(wall.round_end_ns, now_ns);
    uint64_t next_ns = now_ns + LONGEST_SPAN_NS;
    for (size_t i = 0; i < wall.count; i++) {
        if (wall.schedule[i].due_ns < wall.round_end_ns)
            take_sample(sink, wall.schedule[i].own, most_ns);
        next_ns = MIN(next_ns, wall.schedule[i].due_ns);
    }
    /* Rounds in which no thread is due are skipped. */
    bool skips = next_ns > wall.round_end_ns + wall.round_ns && !LOAD_RELAXED(registry.has_new_threads);
    begin_round(skips ? next_ns : wall.round_end_ns, most_ns);
    return wall.wake_ns;
}

static void collect_thread(struct sink *sink, struct host_thread *thread, uint64_t elapsed_ns)
{
    struct wall_thread *own = find_or_add(thread);
    if (!own)
        return;
    /* The last sample's span reaches into this time. */
    if (own->has_sample && !own->has_sample_since_harvest)
        own->weights_ns[own->state] += elapsed_ns;
    own->has_sample_since_harvest = false;
    hand_over_weights(sink, own);
}

static void reset(void)
{
    /* The first sample is not taken at once, when the thread that asked for this is sure to be waiting for
     * it. */
    wall.random += clock_now_ns();
    wall.round_ns = recording.period_ns;
    wall.round_end_ns = clock_now_ns() + wall.round_ns;
    wall.wake_ns = wall.round_end_ns - random_next(&wall.random) % wall.round_ns;
    wall.recent_cpu_ns = 2 * CPU_HISTORY_NS; /* A short run has the full rate throughout. */
    for (size_t i = 0; i < wall.count; i++)
        if (wall.schedule[i].due_ns != NEVER)
            begin_first_span(wall.schedule[i].own);
}

static void forget_schedule(bool can_free)
{
    for (size_t i = 0; can_free && i < wall.count; i++)
        free(wall.schedule[i].own);
    if (can_free)
        free(wall.schedule);
    wall = (struct wall){0};
}

const struct source wall_source = {
    .reset = reset,
    .poll = run_round,
    .collect_thread = collect_thread,
    .after_fork_handlers = forget_schedule,
    .thread.remove = remove_thread,
};
