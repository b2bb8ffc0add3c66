/* Where CPU time goes: on every scheduler tick that finds a thread running, a timer on its CPU
 * clock adds to its current node. Such a timer fires as the thread returns to user code, so it
 * interrupts no sleeping call. Ticks only say in what proportion to share out the clock's total. */
#pragma once

#include "base/base.h"

enum {
    CPU_TIMER_NONE = -1
};

/* Installs the signal handler, once. The process must already have started a thread. If this
 * cannot be done no timer starts, and CPU time is reported as [unsampled]. */
void cpu_timer_init(void);

/* Starts a timer for the calling thread, unless `*timer` is one. Signal-safe; may change errno. */
void cpu_timer_start(atomic_int *timer);

/* Accepts CPU_TIMER_NONE, and leaves that. Any thread. Signal-safe; may change errno. */
void cpu_timer_stop(atomic_int *timer);
