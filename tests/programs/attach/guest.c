/* A library to inject, which spoils every register that a function may. */
#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <time.h>
#include <unistd.h>

#include "guest.h"

static __thread long calls_on_thread __attribute__((tls_model("initial-exec")));
static long calls;

static void spoil_vector_state(void)
{
#ifdef __x86_64__
    __asm__ volatile("fninit; ldmxcsr %0" ::"m"((unsigned){0x1f80}));
    if (__builtin_cpu_supports("avx"))
        __asm__ volatile("vzeroall");
#else
    __asm__ volatile("msr fpsr, xzr; movi v0.2d, #0; movi v17.2d, #0; movi v31.2d, #0" ::
                         : "v0", "v17", "v31");
#endif
}

static void raise_by_timer(int signal)
{
    timer_t timer;
    sigset_t pending;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal},
                 &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
    while (sigpending(&pending) == 0 && !sigismember(&pending, signal))
        continue;
}

long guest_visit(const struct visit *visit)
{
    spoil_vector_state();
    errno = EDOM;
    if (visit->is_from_timer)
        raise_by_timer(visit->signal);
    else if (visit->signal)
        kill(getpid(), visit->signal);
    calls_on_thread++;
    return ++calls;
}
