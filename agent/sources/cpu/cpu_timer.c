#include "sources/cpu/cpu_timer.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "sources/cpu/timer_signal.h"
#include "threads/chores.h"
#include "threads/signal_stack.h"

enum {
    /* Each timer counts against RLIMIT_SIGPENDING, of which the agent takes no more than this part. */
    PARTS_OF_LIMIT = 4,
    SECOND_CHANCES = 8,
};

struct cpu_thread {
    TAILQ_ENTRY(cpu_thread) link; /* while it has a timer */
    atomic_uint timer;            /* 1 + its id, or 0 */
    atomic_bool has_had_first;    /* sample since the timer started */
    atomic_bool has_run;          /* since it last went to the back of the queue */
};

_Static_assert(sizeof(struct cpu_thread) <= THREAD_SOURCE_BYTES, "it fits in a host_thread");

/* Under the registry's lock. */
static struct timers {
    TAILQ_HEAD(, cpu_thread) queue;
    uint64_t count, peak_count, most_count;
    atomic_bool are_barred;
} timers = {.queue = TAILQ_HEAD_INITIALIZER(timers.queue)};

static uint64_t tick_ns(void)
{
    static _Atomic uint64_t known_ns;
    struct timespec tick;
    if (!LOAD_RELAXED(known_ns) && clock_getres(CLOCK_MONOTONIC_COARSE, &tick) == 0)
        STORE_RELAXED(known_ns, clock_ns_of(tick));
    return LOAD_RELAXED(known_ns);
}

static struct cpu_thread *state_of(struct host_thread *thread)
{
    return (struct cpu_thread *)thread->source_state;
}

static void set_timer(unsigned timer, uint64_t first_ns)
{
    struct itimerspec schedule = {.it_value = clock_timespec(first_ns),
                                  .it_interval = clock_timespec(recording.period_ns)};
    KERNEL(timer_settime, timer - 1, 0, &schedule, NULL);
}

static void stop_timer(struct host_thread *thread)
{
    struct cpu_thread *state = state_of(thread);
    unsigned timer = READ_AND_ZERO(state->timer);
    if (!timer)
        return;
    KERNEL(timer_delete, timer - 1);
    TAILQ_REMOVE(&timers.queue, state, link);
    timers.count--;
    if (thread->shared)
        STORE_RELAXED(thread->shared->has_timer, false);
}

/* A timer is first due almost at once, so that a thread shorter than a period has its fair chance.
 * That sample stands for one tick, and the rest follow from a random phase. */
static uint64_t weigh(struct host_thread *thread, const siginfo_t *info)
{
    struct cpu_thread *state = state_of(thread);
    /* Overruns are the periods of a long system call, or those that are shorter than a tick. */
    uint64_t overrun_ns = (uint64_t)info->si_overrun * recording.period_ns;
    STORE_RELAXED(state->has_run, true);
    if (LOAD_RELAXED(state->has_had_first))
        return overrun_ns + recording.period_ns;
    STORE_RELAXED(state->has_had_first, true);
    uint64_t seed = clock_now_ns();
    set_timer(LOAD_RELAXED(state->timer), 1 + random_next(&seed) % recording.period_ns);
    bool is_for_others = thread->stands_for > 1 && clock_thread_cpu_ns(thread->tid) < BRIEF_THREAD_NS;
    return MAX(overrun_ns, tick_ns() * (is_for_others ? thread->stands_for : 1));
}

/* It takes about 1 KiB of stack, and under 2 KiB at the first sight of a library. A test measures that. */
static void on_timer(const siginfo_t *info, ucontext_t *context)
{
    GATE_PASS(pass);
    if (atomic_load(&timers.are_barred))
        return;
    if (!this_thread.registered) {
        if (!info->si_value.sival_ptr || !registry_claim(info->si_value.sival_ptr))
            return;
        /* The kernel sets the signal stack from this as the handler returns. */
        signal_stack_offer(this_thread.registered, &context->uc_stack);
    }
    if (!atomic_load(&recording.is_on))
        return;

    /* The host may have instrumented its own version of something that the walker calls. */
    KEEP_ERRNO;
    struct host_thread *thread = this_thread.registered;
    struct recorder *active = this_thread.active;
    bool was_ignored = this_thread.is_ignored;
    this_thread.active = NULL;
    this_thread.is_ignored = true;
    if ((thread->shared || registry.open_shared(true)) && thread->shared) {
        const struct trace *trace = sampler_take(host_thread_to_sample(thread), context, weigh(thread, info));
        chores_try(~0U);
        registry.after_sample(trace);
    } else if (lock_try(&registry.lock)) {
        stop_timer(thread);
        lock_release(&registry.lock);
    }
    this_thread.active = active;
    this_thread.is_ignored = was_ignored;
}

/* Takes the timer of a thread that has not run for long. If it runs again, the collector asks for another. */
static void take_idle_timer(void)
{
    struct cpu_thread *oldest = TAILQ_FIRST(&timers.queue);
    for (unsigned tries = 0; oldest && tries < SECOND_CHANCES && READ_AND_ZERO(oldest->has_run); tries++) {
        TAILQ_REMOVE(&timers.queue, oldest, link);
        TAILQ_INSERT_TAIL(&timers.queue, oldest, link);
        oldest = TAILQ_FIRST(&timers.queue);
    }
    if (oldest)
        stop_timer((struct host_thread *)((char *)oldest - offsetof(struct host_thread, source_state)));
}

static bool make_room(void)
{
    if (timers.count == timers.peak_count || timers.count >= timers.most_count)
        timers.most_count = kernel_limit(RLIMIT_SIGPENDING) / PARTS_OF_LIMIT;
    timers.peak_count = MAX(timers.peak_count, timers.count + 1);
    while (timers.count && timers.count >= timers.most_count)
        take_idle_timer();
    return timers.count < timers.most_count;
}

static void create_timer(struct host_thread *thread)
{
    struct cpu_thread *state = state_of(thread);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TIMER_SIGNAL};
    event.sigev_value.sival_ptr = thread;
    event._sigev_un._tid = thread->tid;
    int id = 0;
    if (KERNEL(timer_create, clock_of_thread(thread->tid), &event, &id) != 0)
        return;
    STORE_RELAXED(state->has_had_first, false);
    STORE_RELAXED(state->timer, (unsigned)id + 1);
    TAILQ_INSERT_TAIL(&timers.queue, state, link);
    timers.count++;
    set_timer((unsigned)id + 1, 5000); /* Time enough to leave the agent's code. */
}

/* With no timer, CPU time is sampled from outside or reported as [unsampled]. */
static void start_timer(struct host_thread *thread)
{
    if (!timers.are_barred && !LOAD_RELAXED(state_of(thread)->timer) && timer_signal_handle(on_timer) &&
        make_room())
        create_timer(thread);
    if (thread->shared)
        STORE_RELAXED(thread->shared->has_timer, LOAD_RELAXED(state_of(thread)->timer) != 0);
}

static void keep_handler(void)
{
    timer_signal_handle(on_timer);
}

/* Even the return from a signal's handler is a system call. */
static void confine(bool is_confined)
{
    REGISTRY_LOCKED(section);
    timers.are_barred = is_confined;
    REGISTRY_EACH (thread)
        (is_confined || !LOAD_RELAXED(recording.is_on) ? stop_timer : start_timer)(thread);
}

static void leave_parent(void)
{
    TAILQ_INIT(&timers.queue);
    timers.count = 0;
    timer_signal_leave_parent();
}

uint64_t cpu_timer_longest_gap_ns(uint64_t period_ns)
{
    /* A thread that runs in short bursts can miss many ticks in a row. */
    return 2 * period_ns + 10 * tick_ns();
}

const struct source cpu_source = {
    .after_thread_creation = keep_handler,
    .confine = confine,
    .leave_parent = leave_parent,
    .thread = {.start = start_timer, .stop = stop_timer},
};
