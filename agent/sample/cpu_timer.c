#include "sample/cpu_timer.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/roster.h"
#include "record/thread.h"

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
static struct timespec tick; /* zero until the handler is installed */

/* ThreadSanitizer does not know that this runs as a signal handler. */
__attribute__((no_sanitize("thread"))) static void on_signal(int number, siginfo_t *info, void *context)
{
    if (info->si_code != SI_TIMER) {
        glibc_action.handler(number, info, context);
        return;
    }
    struct recorder *recorder = this_thread.own;
    if (!recorder)
        return;
    if (PEEK(roster.is_recording)) {
        /* Overruns are the ticks of a long system call. */
        struct node *node = PEEK(PEEK(recorder->stack.top)->node);
        atomic_fetch_add_explicit(&node->cpu_ticks, 1 + (uint32_t)info->si_overrun, memory_order_relaxed);
    } else {
        /* The thread has run no hook since the agent stopped. Its next start asks it to check in. */
        int error = errno;
        cpu_timer_stop(&recorder->cpu_timer);
        errno = error;
    }
}

void cpu_timer_init(void)
{
    if (tick.tv_nsec)
        return;
    /* glibc installs its handler with the first thread, and never again. */
    if (syscall(SYS_rt_sigaction, TIMER_SIGNAL, NULL, &glibc_action, sizeof glibc_action.mask) != 0 ||
        !(glibc_action.flags & SA_SIGINFO))
        return;

    /* With other signals held, no hook can run in the middle of the handler. */
    struct kernel_sigaction action = glibc_action;
    action.handler = on_signal;
    action.mask = ~((uint64_t)1 << (SIGSYS - 1));
    if (syscall(SYS_rt_sigaction, TIMER_SIGNAL, &action, NULL, sizeof action.mask) == 0)
        clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
}

void cpu_timer_start(atomic_int *timer)
{
    if (PEEK(*timer) != CPU_TIMER_NONE || !tick.tv_nsec)
        return;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TIMER_SIGNAL};
    event._sigev_un._tid = gettid();
    int id;
    if (syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &id) != 0)
        return;

    /* Due almost at once, so that a thread shorter than a tick has its fair chance of meeting one,
     * but not before it is out of the agent's code. */
    struct itimerspec schedule = {.it_value = {.tv_nsec = 5000}, .it_interval = tick};
    syscall(SYS_timer_settime, id, 0, &schedule, NULL);
    POKE(*timer, id);
}

__attribute__((no_sanitize("thread"))) void cpu_timer_stop(atomic_int *timer)
{
    int id = atomic_exchange(timer, CPU_TIMER_NONE);
    if (id != CPU_TIMER_NONE)
        syscall(SYS_timer_delete, id);
}
