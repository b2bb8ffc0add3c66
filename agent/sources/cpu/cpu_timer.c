#include "sources/cpu/cpu_timer.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

/* The signal with which glibc makes setuid reach every thread. glibc keeps it from the program:
 * sigfillset leaves it out, pthread_sigmask will not block it and sigaction refuses it. So, unlike
 * SIGPROF, it cannot be reset to a fatal default, taken over, masked, or read by the host's sigwait
 * or signalfd. glibc's own uses come from tgkill, and are passed on to its handler. */
#define TIMER_SIGNAL (__SIGRTMIN + 1)

/* rt_sigaction's argument, on x86-64 and aarch64. */
struct kernel_sigaction {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

struct cpu_thread {
    atomic_uint timer;         /* 1 + its id, or 0 */
    atomic_bool has_had_first; /* sample since the timer started */
};

_Static_assert(sizeof(struct cpu_thread) <= SOURCE_STATE_BYTES, "it fits in a host_thread");

static struct kernel_sigaction glibc_action;
static _Atomic uint64_t tick_ns; /* zero until the handler is installed */

static struct cpu_thread *state_of(struct host_thread *thread)
{
    return (struct cpu_thread *)thread->source_state[SOURCE_CPU];
}

static void set_timer(int id, uint64_t first_ns)
{
    struct itimerspec schedule = {.it_value = clock_timespec(first_ns),
                                  .it_interval = clock_timespec(recording.period_ns)};
    syscall(SYS_timer_settime, id, 0, &schedule, NULL);
}

static void start_timer(struct host_thread *thread)
{
    struct cpu_thread *state = state_of(thread);
    if (LOAD_RELAXED(state->timer) || !LOAD_ACQUIRE(tick_ns))
        return;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TIMER_SIGNAL};
    event.sigev_value.sival_ptr = thread;
    event._sigev_un._tid = thread->tid;
    int id;
    if (syscall(SYS_timer_create, clock_of_thread(thread->tid), &event, &id) != 0)
        return;
    if (!atomic_compare_exchange_strong(&state->timer, &(unsigned){0}, (unsigned)id + 1)) {
        syscall(SYS_timer_delete, id);
        return;
    }
    STORE_RELAXED(state->has_had_first, false);
    set_timer(id, 5000); /* Time enough to leave the agent's code. */
}

static void stop_timer(struct host_thread *thread)
{
    unsigned timer = atomic_exchange(&state_of(thread)->timer, 0);
    if (timer)
        syscall(SYS_timer_delete, timer - 1);
}

/* A timer is first due almost at once, so that a thread shorter than a period has its fair chance.
 * That sample stands for one tick, and the rest follow from a random phase. */
static uint64_t weigh(struct cpu_thread *state, const siginfo_t *info)
{
    /* Overruns are the periods of a long system call, or those that are shorter than a tick. */
    uint64_t overrun_ns = (uint64_t)info->si_overrun * recording.period_ns;
    if (LOAD_RELAXED(state->has_had_first))
        return overrun_ns + recording.period_ns;
    STORE_RELAXED(state->has_had_first, true);
    uint64_t seed = (uintptr_t)state ^ (uint64_t)info->si_timerid << 48;
    set_timer((int)(LOAD_RELAXED(state->timer) - 1), 1 + random_next(&seed) % recording.period_ns);
    return MAX(overrun_ns, LOAD_RELAXED(tick_ns));
}

static void take_sample(struct host_thread *thread, const siginfo_t *info, ucontext_t *context)
{
    if (!this_thread.registered) {
        registry_claim(thread);
        /* The kernel sets the signal stack from this as the handler returns. */
        host_thread_offer_signal_stack(thread, &context->uc_stack);
    }
    /* The host may have instrumented its own version of something that the walker calls. */
    struct recorder *active = this_thread.active;
    bool was_ignored = this_thread.is_ignored;
    this_thread.active = NULL;
    this_thread.is_ignored = true;
    sampler_take(&thread->sampler, context, LOAD_RELAXED(thread->recorder), LOAD_RELAXED(thread->labels),
                 weigh(state_of(thread), info));
    this_thread.active = active;
    this_thread.is_ignored = was_ignored;
}

/* It takes about 1 KiB of stack, and under 2 KiB at the first sight of a library. A test measures that. */
static void on_signal(int number, siginfo_t *info, void *context)
{
    if (info->si_code != SI_TIMER) {
        glibc_action.handler(number, info, context);
        return;
    }
    struct host_thread *thread = info->si_value.sival_ptr ? info->si_value.sival_ptr : this_thread.registered;
    if (!thread)
        return;
    int error = errno;
    if (LOAD_RELAXED(recording.is_on))
        take_sample(thread, info, context);
    else
        stop_timer(thread); /* It was started just as recording stopped. */
    errno = error;
}

/* If this fails no timer starts, and CPU time is reported as [unsampled]. */
static void install_handler(void)
{
    if (LOAD_RELAXED(tick_ns))
        return;
    /* glibc installs its handler with the first thread, and never again. */
    if (syscall(SYS_rt_sigaction, TIMER_SIGNAL, NULL, &glibc_action, sizeof glibc_action.mask) != 0 ||
        !(glibc_action.flags & SA_SIGINFO))
        return;

    /* With other signals held, no hook can run in the middle of the handler. */
    struct kernel_sigaction action = glibc_action;
    action.handler = on_signal;
    action.mask = ~((uint64_t)1 << (SIGSYS - 1));
    struct timespec tick;
    if (syscall(SYS_rt_sigaction, TIMER_SIGNAL, &action, NULL, sizeof action.mask) != 0 ||
        clock_getres(CLOCK_MONOTONIC_COARSE, &tick) != 0)
        return;
    STORE_RELEASE(tick_ns, (uint64_t)tick.tv_nsec);
}

uint64_t cpu_timer_longest_gap_ns(void)
{
    /* A thread that runs in short bursts can miss many ticks in a row. */
    return 2 * recording.period_ns + 10 * LOAD_RELAXED(tick_ns);
}

const struct source cpu_source = {
    .before_recording = install_handler,
    .thread = {.start = start_timer, .stop = stop_timer, .remove = stop_timer},
};
