/* The collector wakes once in each round, and each thread's time is divided into spans of one round or more.
 * A span gets one sample, at a random instant, which is weighted by the span's length. Both lengths are
 * chosen before they begin, so the choice favours no state. They keep the cost low: a thread that stays in
 * one state gets long spans, and processes that use little CPU get long rounds. `./dev bench sampling`
 * measures it. */
#include "collect/wall.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "collect/sleeping_stack.h"

#define LONGEST_ROUND_NS (100 * MILLISECOND_NS)
/* The longest span, unless threads are many; and what each of those then adds to it. */
#define LONGEST_SPAN_NS (250 * MILLISECOND_NS)
#define SPAN_PER_THREAD_NS (20 * MILLISECOND_NS)
/* How far back the use of the CPU is remembered. It is also what one busy core makes recent_cpu_ns. */
#define CPU_HISTORY_NS (2 * SECOND_NS)

enum {
    /* It takes this many busy cores to afford a round in each period. A start counts for more, so that a
     * short run has the full rate throughout. */
    CORES_FOR_FULL_RATE = 5,
    CORES_AT_START = 8,
    /* Samples that read a stack cost some five times those that read only a clock. */
    COSTLY_SAMPLES_PER_ROUND = 2,
    STEADY_TIME_PER_SPAN = 8,
    SPANS_PER_INTERVAL = 4,
    /* Past this many threads spans grow faster, and past a crowd a new thread starts with the longest. */
    FEW_THREADS = 32,
    CROWD_THREADS = 256,
};

struct wall_thread {
    struct thread *thread;
    size_t position; /* in the schedule */
    uint64_t span_start_ns, span_end_ns;
    uint64_t steady_since_ns;         /* 0 for one of a crowd, until it is seen to change */
    struct task_clock clock;          /* at the last sample */
    uint64_t seen_ns;                 /* the same */
    enum wall_state state;            /* the same */
    uint64_t weights_ns[WALL_STATES]; /* that its profile has not been given yet */
    bool has_sample, has_sample_since_harvest, has_stack, was_costly;
};

/* Small, so that a round passes over a thousand idle threads in a microsecond. */
struct schedule_entry {
    uint64_t due_ns;
    struct wall_thread *own;
};

void wall_deinit(struct wall *wall)
{
    free(wall->schedule);
}

static uint64_t longest_span_ns(const struct wall *wall, uint64_t most_ns)
{
    size_t many = wall->count - MIN(wall->count, FEW_THREADS);
    return MAX(MIN(LONGEST_SPAN_NS, most_ns), many * SPAN_PER_THREAD_NS);
}

static void set_span(struct wall *wall, struct wall_thread *own, uint64_t start_ns, uint64_t span_ns)
{
    own->span_start_ns = start_ns;
    own->span_end_ns = start_ns + span_ns;
    wall->schedule[own->position].due_ns = start_ns + random_next(&wall->random) % span_ns;
}

static void begin_first_span(struct wall *wall, struct wall_thread *own, bool is_in_crowd)
{
    uint64_t now_ns = clock_now_ns();
    own->steady_since_ns = is_in_crowd ? 0 : now_ns;
    set_span(wall, own, now_ns, is_in_crowd ? longest_span_ns(wall, LONGEST_SPAN_NS) : 1);
}

static void add_thread(struct wall *wall, struct thread *thread)
{
    if (wall->count == wall->capacity) {
        size_t capacity = MAX(2 * wall->capacity, 16);
        struct schedule_entry *schedule = realloc(wall->schedule, capacity * sizeof *schedule);
        if (!schedule)
            return;
        wall->schedule = schedule;
        wall->capacity = capacity;
    }
    if (!(thread->wall = malloc(sizeof *thread->wall)))
        return;
    *thread->wall = (struct wall_thread){
        .thread = thread, .position = wall->count, .clock = thread->clock, .seen_ns = thread->reported_ns};
    wall->schedule[wall->count++].own = thread->wall;
}

void wall_add_threads(struct wall *wall, struct process *process)
{
    size_t first = wall->count;
    for (struct thread *thread = process->threads; thread && !thread->wall; thread = thread->next)
        if (!thread_has_ended(thread))
            add_thread(wall, thread);
    if (wall->count == first)
        return;
    /* The oldest, which come last, are the ones that are not in a crowd. */
    for (size_t i = first; i < wall->count; i++)
        begin_first_span(wall, wall->schedule[i].own,
                         first + (wall->count - i) > CROWD_THREADS && i + 1 < wall->count);
    wall->recent_cpu_ns = MAX(wall->recent_cpu_ns, CPU_HISTORY_NS);
}

static void set_costly(struct wall *wall, struct wall_thread *own, bool is_costly)
{
    wall->costly += (size_t)is_costly - own->was_costly;
    own->was_costly = is_costly;
}

void wall_remove_thread(struct wall *wall, struct thread *thread)
{
    struct wall_thread *own = thread->wall;
    if (!own)
        return;
    set_costly(wall, own, false);
    struct schedule_entry last = wall->schedule[--wall->count];
    wall->schedule[last.own->position = own->position] = last;
    free(own);
}

bool wall_is_in_crowd(const struct thread *thread)
{
    return thread->wall && !thread->wall->steady_since_ns;
}

bool wall_is_idle(const struct thread *thread)
{
    const struct wall_thread *own = thread->wall;
    return own && (own->state == WALL_ASLEEP || !own->has_sample) &&
           own->span_end_ns - own->span_start_ns > LONGEST_SPAN_NS;
}

void wall_note_activity(struct wall *wall, struct thread *thread)
{
    /* Any thread has run at its start. */
    if (wall_is_idle(thread) &&
        thread->clock.cpu_ns - thread->wall->clock.cpu_ns > (thread->wall->has_sample ? 0 : MILLISECOND_NS))
        begin_first_span(wall, thread->wall, false);
}

static void hand_over_weights(struct wall_thread *own)
{
    thread_profile_add_wall_time(own->thread, own->weights_ns);
    memset(own->weights_ns, 0, sizeof own->weights_ns);
}

static void set_stack(struct wall_thread *own, const struct sample *sample)
{
    hand_over_weights(own);
    own->has_stack = thread_profile_set_sleeping_stack(own->thread, sample);
}

void wall_drop_stack(struct thread *thread)
{
    if (thread->wall)
        set_stack(thread->wall, NULL);
}

/* The clock alone shows a thread that has not run since the last sample, or has done nothing else. */
static void find_state(struct wall *wall, struct wall_thread *own, uint64_t now_ns)
{
    struct thread *thread = own->thread;
    uint64_t used_ns = thread->clock.cpu_ns - own->clock.cpu_ns, elapsed_ns = now_ns - own->seen_ns;
    bool is_still_asleep =
        !used_ns && thread->clock.turns == own->clock.turns && own->state == WALL_ASLEEP && own->has_stack;
    bool is_busy = used_ns >= elapsed_ns - elapsed_ns / 64;
    wall->recent_cpu_ns += MIN(used_ns, elapsed_ns);
    bool stays_in_crowd = !own->steady_since_ns && !own->has_sample && used_ns < MILLISECOND_NS;
    set_costly(wall, own, !is_still_asleep && !is_busy && !stays_in_crowd);
    if (is_busy) {
        own->state = WALL_RUNNING;
        own->steady_since_ns = own->steady_since_ns ? own->steady_since_ns : now_ns;
    } else if (!is_still_asleep) {
        const struct sample *sample;
        own->steady_since_ns = stays_in_crowd ? 0 : now_ns;
        if ((own->state = sleeping_stack_read(thread, &sample)) == WALL_ASLEEP)
            set_stack(own, sample);
    }
    own->clock = thread->clock;
    own->seen_ns = now_ns;
}

static void begin_span(struct wall *wall, struct wall_thread *own, uint64_t start_ns, uint64_t most_ns)
{
    size_t steady_per_span =
        MAX((size_t)STEADY_TIME_PER_SPAN * FEW_THREADS / MAX(wall->count, FEW_THREADS), 1);
    uint64_t steady_ns =
        MIN((start_ns - own->steady_since_ns) / steady_per_span,
            own->state == WALL_ASLEEP ? longest_span_ns(wall, most_ns) : MIN(LONGEST_SPAN_NS, most_ns));
    uint64_t affordable_ns =
        MIN(wall->costly * wall->round_ns / COSTLY_SAMPLES_PER_ROUND, longest_span_ns(wall, most_ns));
    uint64_t span_ns = MAX(steady_ns, affordable_ns);
    /* One that is no longer than a round is simply the next round. */
    set_span(wall, own, start_ns, span_ns > wall->round_ns ? span_ns : 1);
}

/* A name that is read only at harvests would be lost with a process that is killed before the first. */
static void refresh_name(struct thread *thread, uint64_t now_ns)
{
    if (!thread->process->tasks.is_self && now_ns - thread->named_ns > (now_ns - thread->reported_ns) / 2 &&
        !thread->has_been_harvested)
        thread_read_name(thread);
}

static void take_sample(struct wall *wall, struct wall_thread *own, uint64_t most_ns)
{
    struct thread *thread = own->thread;
    thread_profile_read_queue(thread);
    thread_read_clock(thread);
    if (thread_has_ended(thread)) {
        set_costly(wall, own, false);
        wall->schedule[own->position].due_ns = UINT64_MAX;
        thread->process->has_gone_threads |= thread->is_gone;
        return;
    }
    /* A late sample weighs more. Otherwise busy spells, which make it late, would count for too little. */
    uint64_t now_ns = clock_now_ns(), end_ns = MAX(MAX(own->span_end_ns, wall->round_end_ns), now_ns);
    if (thread->process->batch && thread->tid && !process_is_in_exec(thread->process)) {
        refresh_name(thread, now_ns);
        find_state(wall, own, now_ns);
        /* Weights count only against those of the same harvest. */
        own->weights_ns[own->state] += MAX(MIN(end_ns - own->span_start_ns, SPANS_PER_INTERVAL * most_ns), 1);
        own->has_sample = own->has_sample_since_harvest = true;
    }
    begin_span(wall, own, end_ns, most_ns);
}

/* A fixed period would line up with the host's own timers. */
static void begin_round(struct wall *wall, uint64_t start_ns, struct wall_pace pace)
{
    uint64_t passed_ns = wall->round_ns + start_ns - MIN(wall->round_end_ns, start_ns);
    wall->recent_cpu_ns =
        (uint64_t)((__uint128_t)wall->recent_cpu_ns * CPU_HISTORY_NS / (CPU_HISTORY_NS + passed_ns));
    uint64_t affordable_ns =
        pace.period_ns * CORES_FOR_FULL_RATE * CPU_HISTORY_NS / MAX(wall->recent_cpu_ns, CPU_HISTORY_NS / 2);
    wall->round_ns =
        MAX(pace.period_ns, MIN(affordable_ns, MIN(pace.interval_ns / SPANS_PER_INTERVAL, LONGEST_ROUND_NS)));
    wall->round_end_ns = start_ns + wall->round_ns;
    wall->wake_ns = start_ns + random_next(&wall->random) % wall->round_ns;
}

uint64_t wall_poll(struct wall *wall, struct wall_pace pace)
{
    uint64_t now_ns = clock_now_ns();
    if (now_ns < wall->wake_ns)
        return wall->wake_ns;
    wall->round_end_ns = MAX(wall->round_end_ns, now_ns);
    for (size_t i = 0; i < wall->count; i++)
        if (wall->schedule[i].due_ns < wall->round_end_ns)
            take_sample(wall, wall->schedule[i].own, pace.interval_ns / SPANS_PER_INTERVAL);
    begin_round(wall, wall->round_end_ns, pace);
    return wall->wake_ns;
}

void wall_collect(struct thread *thread, uint64_t elapsed_ns)
{
    struct wall_thread *own = thread->wall;
    if (!own)
        return;
    /* The last sample's span reaches into this time. */
    if (own->has_sample && !own->has_sample_since_harvest)
        own->weights_ns[own->state] += elapsed_ns;
    own->has_sample_since_harvest = false;
    hand_over_weights(own);
}

void wall_restart(struct wall *wall, struct wall_pace pace)
{
    /* The first sample is not taken at once, when the thread that asked for this is sure to be waiting for
     * it. */
    wall->random += clock_now_ns();
    wall->round_ns = pace.period_ns;
    wall->round_end_ns = clock_now_ns() + wall->round_ns;
    wall->wake_ns = wall->round_end_ns - random_next(&wall->random) % wall->round_ns;
    wall->recent_cpu_ns = CORES_AT_START * CPU_HISTORY_NS;
    for (size_t i = 0; i < wall->count; i++) {
        struct wall_thread *own = wall->schedule[i].own;
        own->has_sample &= wall_is_idle(own->thread);
        if (!wall_is_idle(own->thread))
            begin_first_span(wall, own, false);
    }
}
