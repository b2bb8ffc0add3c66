/* Time is cut into rounds, in each of which the reporter wakes once, and each thread's time into spans
 * of one round or more. A span has one look, at a random instant, which stands for all of it. Both
 * lengths are chosen before they begin, so however that is done no state is favoured. They are chosen
 * to keep the cost in proportion: long spans for threads that stay as they are, and long rounds for a
 * process that uses little CPU. */
#include "sources/wall/wall.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/sanitizer.h"
#include "sources/cpu/cpu_timer.h"
#include "sources/wall/sleeping_stack.h"
#include "threads/registry.h"

/* The longest span, and the longest that an unknown thread goes unnoticed, unless threads are many. */
#define LONGEST_SPAN_NS (250 * MILLISECOND_NS)
/* With many threads, the time that each adds to the longest span and to the gap between two censuses. */
#define SPAN_PER_THREAD_NS MILLISECOND_NS
/* How far back the process's use of the CPU is remembered. */
#define MEMORY_NS (2 * SECOND_NS)
#define NEVER UINT64_MAX

enum {
    /* Looks that go to /proc cost some ten times those that read only a clock. */
    COSTLY_LOOKS_PER_ROUND = 4,
    LONGEST_ROUND_PERIODS = 10,
    STEADY_TIME_PER_SPAN = 8,
    SPANS_PER_INTERVAL = 4,
};

struct watch {
    struct host_thread *thread;
    pid_t tid;       /* again here, so that a look at an idle thread touches no page of its own */
    size_t position; /* in the schedule */
    uint64_t span_start_ns, span_end_ns, steady_since_ns;
    uint64_t cpu_ns, seen_ns; /* both clocks at the last look */
    enum wall_state state;    /* at the last look */
    bool has_looked, has_looked_since_harvest, was_costly;
    char name[THREAD_NAME_BYTES];
    uint64_t named_at_cpu_ns;
    struct thread_profile profile;
};

/* Apart from the watches, so that a round passes over a thousand idle threads in a microsecond. */
struct appointment {
    uint64_t due_ns; /* NEVER once the thread has exited */
    struct watch *watch;
};

static struct {
    struct appointment *schedule;
    size_t count, capacity, living, costly;
    uint64_t round_ns, round_end_ns, wake_ns, census_due_ns, random;
    uint64_t recent_cpu_ns; /* fading; MEMORY_NS for a process that keeps one core busy */
    pid_t agent_tids[AGENT_THREADS];
    struct tasks tasks;
    struct wall *wall;
} watches = {.tasks.folder = -1};

static void begin_first_span(struct watch *watch)
{
    watch->span_start_ns = watch->span_end_ns = watch->steady_since_ns = clock_now_ns();
    watch->has_looked = false;
    watches.schedule[watch->position].due_ns = 0;
}

void watch_begin_afresh(void)
{
    /* Not at once, when the thread that asked for this is sure to be waiting for it. */
    watches.round_ns = cpu_timer_period_ns();
    watches.round_end_ns = clock_now_ns() + watches.round_ns;
    watches.wake_ns = watches.round_end_ns - random_next(&watches.random) % watches.round_ns;
    watches.recent_cpu_ns = 2 * MEMORY_NS; /* A short run has the full rate throughout. */
    for (size_t i = 0; i < watches.count; i++)
        if (watches.schedule[i].due_ns != NEVER)
            begin_first_span(watches.schedule[i].watch);
}

void watch_open(const pid_t agent_tids[AGENT_THREADS])
{
    memcpy(watches.agent_tids, agent_tids, sizeof watches.agent_tids);
    watches.random = clock_now_ns();
    watches.tasks = tasks_open();
    watches.wall = wall_create();
    watch_begin_afresh();
}

void watch_close(void)
{
    tasks_close(&watches.tasks);
    free(watches.wall);
    watches.wall = NULL;
}

void watch_after_fork(bool can_free)
{
    for (size_t i = 0; can_free && i < watches.count; i++) {
        thread_profile_deinit(&watches.schedule[i].watch->profile);
        free(watches.schedule[i].watch);
    }
    if (can_free)
        free(watches.schedule);
    watches = (__typeof__(watches)){.tasks.folder = -1};
}

/* Returns NULL if there is no memory. */
static struct watch *watch_of(struct host_thread *thread)
{
    if (thread->watch)
        return thread->watch;
    if (watches.count == watches.capacity) {
        size_t capacity = MAX(2 * watches.capacity, 16);
        struct appointment *schedule = realloc(watches.schedule, capacity * sizeof *schedule);
        if (!schedule)
            return NULL;
        watches.schedule = schedule;
        watches.capacity = capacity;
    }
    struct watch *watch = thread->watch = malloc(sizeof *watch);
    if (!watch)
        return NULL;
    *watch = (struct watch){
        .thread = thread, .tid = thread->tid, .position = watches.count, .profile = thread_profile_start()};
    watches.schedule[watches.count++].watch = watch;
    begin_first_span(watch);
    watches.living++;
    if (!LOAD_RELAXED(thread->is_claimed))
        tasks_read_name(&watches.tasks, thread->tid, watch->name);
    return watch;
}

static void set_costly(struct watch *watch, bool is_costly)
{
    watches.costly += (size_t)is_costly - watch->was_costly;
    watch->was_costly = is_costly;
}

static void stop_looking(struct watch *watch)
{
    struct appointment *appointment = &watches.schedule[watch->position];
    watches.living -= appointment->due_ns != NEVER;
    appointment->due_ns = NEVER;
    set_costly(watch, false);
}

void watch_end(struct host_thread *thread)
{
    struct watch *watch = thread->is_inherited ? NULL : thread->watch;
    if (!watch)
        return;
    stop_looking(watch);
    struct appointment last = watches.schedule[--watches.count];
    watches.schedule[last.watch->position = watch->position] = last;
    thread_profile_deinit(&watch->profile);
    free(watch);
}

void watch_mourn(struct host_thread *thread)
{
    if (LOAD_ACQUIRE(thread->has_exited))
        return;
    const struct watch *watch = thread->watch;
    thread->last_cpu_ns = watch ? watch->cpu_ns : 0;
    thread->last_wall_ns = watch ? watch->seen_ns : 0;
    if (watch)
        memcpy(thread->last_name, watch->name, sizeof thread->last_name);
    STORE_RELEASE(thread->has_exited, true);
    atomic_store(&registry.has_exited_threads, true);
}

/* Samples are made in code that ThreadSanitizer does not see, so it is shown the order again here. */
static const struct sample *with_its_nodes(const struct watch *watch, const struct sample *sample)
{
    if (sample->anchor_count && sanitizer_checks_races())
        recorder_current_node(LOAD_ACQUIRE(watch->thread->recorder));
    return sample;
}

static void collect_samples(struct watch *watch, struct batch *batch)
{
    struct sampler *sampler = &watch->thread->sampler;
    for (const struct sample *sample; (sample = sampler_next(sampler));)
        thread_profile_add(&watch->profile, batch, with_its_nodes(watch, sample));
    uint64_t dropped_ns = READ_AND_ZERO(sampler->dropped_ns);
    if (dropped_ns && !memory_budget_allows(PRIORITY_FUNCTION, 16 * KIB, 0))
        host_thread_warn_of_memory();
    thread_profile_add_unsampled_cpu(&watch->profile, dropped_ns);
}

static void weigh_last_look(struct watch *watch, uint64_t weight_ns)
{
    watch->profile.wall_ns[watch->state] += weight_ns;
    watch->has_looked = watch->has_looked_since_harvest = true;
}

/* The CPU clock alone tells of a thread that has not run since the last look, or has done nothing else. */
static void find_state(struct watch *watch, struct batch *batch, uint64_t cpu_ns, uint64_t now_ns)
{
    uint64_t used_ns = cpu_ns - watch->cpu_ns, elapsed_ns = now_ns - watch->seen_ns;
    bool is_still_asleep = !used_ns && watch->state == WALL_ASLEEP && watch->profile.last_asleep;
    bool is_busy = used_ns >= elapsed_ns - elapsed_ns / 64;
    watches.recent_cpu_ns += MIN(used_ns, elapsed_ns);
    set_costly(watch, !is_still_asleep && !is_busy);
    watch->cpu_ns = cpu_ns;
    watch->seen_ns = now_ns;
    if (is_busy)
        watch->state = WALL_RUNNING;
    if (!watch->was_costly)
        return;

    const struct sample *sample;
    watch->steady_since_ns = now_ns;
    watch->state = wall_look(watches.wall, &watches.tasks, watch->thread, &watch->cpu_ns, &sample);
    if (watch->state == WALL_ASLEEP)
        thread_profile_set_asleep(&watch->profile, batch, with_its_nodes(watch, sample));
}

static void begin_span(struct watch *watch, uint64_t start_ns, uint64_t most_ns)
{
    uint64_t longest_ns = MAX(LONGEST_SPAN_NS, watches.living * SPAN_PER_THREAD_NS);
    uint64_t span_ns = MIN((start_ns - watch->steady_since_ns) / STEADY_TIME_PER_SPAN, longest_ns);
    span_ns = MIN(MAX(span_ns, watches.costly * watches.round_ns / COSTLY_LOOKS_PER_ROUND), most_ns);
    /* One that is no longer than a round is simply the next round. */
    span_ns = span_ns > watches.round_ns ? span_ns : 1;
    watch->span_start_ns = start_ns;
    watch->span_end_ns = start_ns + span_ns;
    watches.schedule[watch->position].due_ns = start_ns + random_next(&watches.random) % span_ns;
}

static void wall_state(struct watch *watch, struct batch *batch, uint64_t most_ns)
{
    struct host_thread *thread = watch->thread;
    uint64_t cpu_ns = clock_thread_cpu_ns(watch->tid), now_ns = clock_now_ns();
    if (!cpu_ns || cpu_ns != watch->cpu_ns) {
        collect_samples(watch, batch);
        if (!cpu_ns && registry_has_gone(thread))
            watch_mourn(thread);
        if (LOAD_ACQUIRE(thread->has_exited))
            return stop_looking(watch);
    }

    /* A late look weighs more, or busy spells, which make it late, would count for too little. */
    uint64_t end_ns = MAX(MAX(watch->span_end_ns, watches.round_end_ns), now_ns);
    if (batch) {
        find_state(watch, batch, cpu_ns, now_ns);
        weigh_last_look(watch, MAX(end_ns - watch->span_start_ns, 1));
    }
    begin_span(watch, end_ns, most_ns);
}

struct census {
    const struct host_thread *first;
    struct table known;
};

static void enlist_if_unknown(void *context, pid_t tid)
{
    struct census *census = context;
    if (tid != watches.agent_tids[0] && tid != watches.agent_tids[1] &&
        table_find(&census->known, (uint64_t)tid) == TABLE_NONE)
        registry_add_found(tid, census->first);
}

static void take_census(void)
{
    struct census census = {LOAD_ACQUIRE(registry.first), TABLE_OF(uint64_t)};
    bool is_whole = true;
    for (const struct host_thread *thread = census.first; thread && is_whole;
         thread = LOAD_ACQUIRE(thread->next))
        if (!thread->is_inherited && table_find(&census.known, (uint64_t)thread->tid) == TABLE_NONE)
            is_whole = table_add(&census.known, (uint64_t)thread->tid) != TABLE_NONE;
    if (is_whole)
        tasks_list(&watches.tasks, enlist_if_unknown, &census);
    table_deinit(&census.known);
}

/* Returns whether there were any. */
static bool greet_newcomers(void)
{
    size_t count = watches.count;
    if (READ_AND_ZERO(registry.has_new_threads))
        REGISTRY_EACH (thread) {
            if (thread->is_greeted)
                break;
            thread->is_greeted = thread->is_inherited || watch_of(thread);
        }
    return watches.count > count;
}

static void find_threads(uint64_t now_ns)
{
    greet_newcomers();
    unsigned count = now_ns < watches.census_due_ns ? 0 : tasks_count(&watches.tasks);
    if (count <= watches.living + AGENT_THREADS)
        return;
    take_census();
    watches.census_due_ns = now_ns + MAX(count * SPAN_PER_THREAD_NS, greet_newcomers() ? 0 : LONGEST_SPAN_NS);
}

/* A fixed period would line up with the host's own timers. */
static void begin_round(uint64_t start_ns, uint64_t most_ns)
{
    uint64_t passed_ns = watches.round_ns + start_ns - MIN(watches.round_end_ns, start_ns);
    watches.recent_cpu_ns =
        (uint64_t)((__uint128_t)watches.recent_cpu_ns * MEMORY_NS / (MEMORY_NS + passed_ns));
    uint64_t period_ns = cpu_timer_period_ns();
    uint64_t affordable_ns =
        period_ns * MEMORY_NS / MAX(watches.recent_cpu_ns, MEMORY_NS / LONGEST_ROUND_PERIODS);
    watches.round_ns = MAX(period_ns, MIN(affordable_ns, MIN(most_ns, LONGEST_SPAN_NS)));
    watches.round_end_ns = start_ns + watches.round_ns;
    watches.wake_ns = start_ns + random_next(&watches.random) % watches.round_ns;
}

uint64_t watch_run(struct batch *batch, uint64_t interval_ns)
{
    uint64_t now_ns = clock_now_ns(), most_ns = interval_ns / SPANS_PER_INTERVAL;
    if (READ_AND_ZERO(registry.has_long_queue))
        for (size_t i = 0; i < watches.count; i++)
            collect_samples(watches.schedule[i].watch, batch);
    if (LOAD_RELAXED(registry.has_new_threads) && watches.round_end_ns > now_ns + 2 * watches.round_ns)
        begin_round(now_ns, most_ns);
    if (now_ns < watches.wake_ns || !watches.wall)
        return watches.wall ? watches.wake_ns : now_ns + LONGEST_SPAN_NS;

    find_threads(now_ns);
    watches.round_end_ns = MAX(watches.round_end_ns, now_ns);
    uint64_t next_ns = now_ns + LONGEST_SPAN_NS;
    for (size_t i = 0; i < watches.count; i++) {
        const struct appointment *appointment = &watches.schedule[i];
        if (appointment->due_ns < watches.round_end_ns)
            wall_state(appointment->watch, batch, most_ns);
        next_ns = MIN(next_ns, appointment->due_ns);
    }
    /* Rounds in which nobody is due are skipped. */
    bool skips = next_ns > watches.round_end_ns + watches.round_ns && !LOAD_RELAXED(registry.has_new_threads);
    begin_round(skips ? next_ns : watches.round_end_ns, most_ns);
    return watches.wake_ns;
}

bool watch_is_deserted(void)
{
    return tasks_count(&watches.tasks) == 1 + AGENT_THREADS && tasks_main_has_exited(&watches.tasks);
}

void watch_read_name(struct host_thread *thread, char name[THREAD_NAME_BYTES])
{
    /* A thread is nearly always named by itself, or as it starts. */
    struct watch *watch = thread->watch;
    uint64_t cpu_ns = host_thread_cpu_ns(thread);
    *name = '\0';
    if (!LOAD_ACQUIRE(thread->has_exited) && !(watch && watch->named_at_cpu_ns == cpu_ns))
        tasks_read_name(&watches.tasks, thread->tid, name);

    if (LOAD_ACQUIRE(thread->has_exited)) {
        memcpy(name, thread->last_name, THREAD_NAME_BYTES);
    } else if (watch && !*name) {
        memcpy(name, watch->name, THREAD_NAME_BYTES);
    } else if (watch) {
        memcpy(watch->name, name, THREAD_NAME_BYTES);
        watch->named_at_cpu_ns = clock_now_ns() - watch->steady_since_ns > SECOND_NS ? cpu_ns : 0;
    }
}

void watch_release_nodes(struct host_thread *thread, struct batch *batch)
{
    struct watch *watch = watch_of(thread);
    if (watch) {
        collect_samples(watch, batch);
        thread_profile_set_asleep(&watch->profile, batch, NULL);
        return;
    }
    while (sampler_next(&thread->sampler))
        continue;
}

uint64_t watch_settle(struct host_thread *thread, struct batch *batch, uint32_t series)
{
    bool has_exited = LOAD_ACQUIRE(thread->has_exited);
    uint64_t cpu_ns = clock_advance(&thread->reported_cpu_ns, host_thread_cpu_ns(thread));
    uint64_t wall_ns =
        clock_advance(&thread->reported_wall_ns, has_exited ? thread->last_wall_ns : clock_now_ns());
    struct watch *watch = watch_of(thread);
    if (!watch) {
        struct thread_profile none = thread_profile_start();
        thread_profile_settle(&none, batch, series, cpu_ns, wall_ns);
        return cpu_ns;
    }

    collect_samples(watch, batch);
    /* The last look's span reaches into this time. */
    if (watch->has_looked && !watch->has_looked_since_harvest)
        weigh_last_look(watch, wall_ns);
    watch->has_looked_since_harvest = false;
    thread_profile_settle(&watch->profile, batch, series, cpu_ns, wall_ns);
    return cpu_ns;
}
