/* CPU time: a timer on each thread's CPU clock makes the thread put a sample in its own queue. The kernel
 * checks such timers on scheduler ticks and fires them as the thread returns to user code, so they interrupt
 * no sleeping call. The clock gives the total, and the samples only say how to divide it. */
#pragma once

#include "sources/source.h"

extern const struct source cpu_source;

/* The most CPU time that a thread with a timer is at all likely to use between two samples. */
uint64_t cpu_timer_longest_gap_ns(uint64_t period_ns);
