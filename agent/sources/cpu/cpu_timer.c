#include "sources/cpu/cpu_timer.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/this_thread.h"
#include "threads/registry.h"

/* The signal with which glibc makes setuid reach every thread. glibc keeps it from the program:
 * sigfillset leaves it out, pthread_sigmask will not block it and sigaction refuses it. So, unlike
 * SIGPROF, it cannot be reset to a fatal default, taken over, masked, or read by the host's sigwait
 * or signalfd. glibc's own uses come from tgkill, and are passed on to its handler. */
enum {
    TIMER_SIGNAL = __SIGRTMIN + 1
};

/* rt_sigaction's argument, on x86-64 and aarch64. */
struct kernel_sigaction {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

static struct kernel_sigaction glibc_action;
static _Atomic uint64_t period_ns;
static _Atomic uint64_t tick_ns; /* zero until the handler is installed */

static void set_timer(int id, uint64_t first_ns)
{
    struct itimerspec schedule = {.it_value = clock_timespec(first_ns),
                                  .it_interval = clock_timespec(LOAD_RELAXED(period_ns))};
    syscall(SYS_timer_settime, id, 0, &schedule, NULL);
}

/* A timer is first due almost at once, so that a thread shorter than a period has its fair chance.
 * That sample stands for one tick, and the rest follow from a random phase. */
static uint64_t weigh(struct sampler *sampler, const siginfo_t *info)
{
    /* Overruns are the periods of a long system call, or those that are shorter than a tick. */
    uint64_t overrun_ns = (uint64_t)info->si_overrun * LOAD_RELAXED(period_ns);
    if (LOAD_RELAXED(sampler->has_had_first))
        return overrun_ns + LOAD_RELAXED(period_ns);
    STORE_RELAXED(sampler->has_had_first, true);
    uint64_t seed = (uintptr_t)sampler ^ (uint64_t)info->si_timerid << 48;
    set_timer(LOAD_RELAXED(sampler->timer), 1 + random_next(&seed) % LOAD_RELAXED(period_ns));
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
                 weigh(&thread->sampler, info));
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
    struct sampler *sampler = info->si_value.sival_ptr;
    struct host_thread *thread =
        sampler ? (struct host_thread *)((char *)sampler - offsetof(struct host_thread, sampler))
                : this_thread.registered;
    if (!thread)
        return;
    int error = errno;
    if (LOAD_RELAXED(registry.is_recording))
        take_sample(thread, info, context);
    else
        cpu_timer_stop(&thread->sampler); /* It was started just as recording stopped. */
    errno = error;
}

void cpu_timer_init(uint64_t wanted_period_ns)
{
    if (LOAD_RELAXED(tick_ns))
        return;
    STORE_RELAXED(period_ns, wanted_period_ns);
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

uint64_t cpu_timer_period_ns(void)
{
    return LOAD_RELAXED(period_ns);
}

uint64_t cpu_timer_longest_gap_ns(void)
{
    /* A thread that runs in short bursts can miss many ticks in a row. */
    return 2 * LOAD_RELAXED(period_ns) + 10 * LOAD_RELAXED(tick_ns);
}

void cpu_timer_start(struct sampler *sampler, pid_t tid)
{
    if (LOAD_RELAXED(sampler->timer) != CPU_TIMER_NONE || !LOAD_ACQUIRE(tick_ns))
        return;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TIMER_SIGNAL};
    event.sigev_value.sival_ptr = sampler;
    event._sigev_un._tid = tid;
    int id, none = CPU_TIMER_NONE;
    if (syscall(SYS_timer_create, clock_of_thread(tid), &event, &id) != 0)
        return;
    if (!atomic_compare_exchange_strong(&sampler->timer, &none, id)) {
        syscall(SYS_timer_delete, id);
        return;
    }
    STORE_RELAXED(sampler->has_had_first, false);
    set_timer(id, 5000); /* Time enough to leave the agent's code. */
}

void cpu_timer_stop(struct sampler *sampler)
{
    int id = atomic_exchange(&sampler->timer, CPU_TIMER_NONE);
    if (id != CPU_TIMER_NONE)
        syscall(SYS_timer_delete, id);
}
