/* Where CPU time goes: a timer on each thread's CPU clock has it take a sample. The kernel looks at
 * such timers on scheduler ticks, and fires them as the thread returns to user code, so they
 * interrupt no sleeping call. Samples only say in what proportion to share out the clock's total.
 * All but cpu_timer_init is signal-safe, and may change errno. */
#pragma once

#include <sys/types.h>

#include "record/sampler.h"

enum {
    CPU_TIMER_NONE = -1
};

/* Installs the signal handler, once. The process must already have started a thread. If this
 * cannot be done no timer starts, and CPU time is reported as [unsampled]. */
void cpu_timer_init(uint64_t period_ns);

/* As the first cpu_timer_init was told. */
uint64_t cpu_timer_period_ns(void);

/* The most CPU time that a thread with a timer is at all likely to use between two samples. */
uint64_t cpu_timer_longest_gap_ns(void);

/* Each may be called from any thread, whether or not the timer is running. The sampler is a member's. */
void cpu_timer_start(struct sampler *sampler, pid_t tid);
void cpu_timer_stop(struct sampler *sampler);
