/* Clocks, in nanoseconds. All are signal-safe. */
#pragma once

#include <sys/types.h>
#include <time.h>

#include "base/kernel.h"

#define MILLISECOND_NS ((uint64_t)1000000)
#define SECOND_NS ((uint64_t)1000000000)

static inline uint64_t clock_ns_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_nsec;
}

/* While this is set, the time is only as of the last tick. To read it more finely would take a system call
 * that the host has forbidden, or an instruction that it has. */
extern atomic_bool clock_is_coarse __attribute__((visibility("hidden")));

/* For CLOCK_MONOTONIC or CLOCK_REALTIME. Returns 0, and sets errno, if it cannot be read. */
static inline uint64_t clock_read_ns(clockid_t clock)
{
    struct timespec time;
    if (UNLIKELY(LOAD_RELAXED(clock_is_coarse)))
        clock = clock == CLOCK_REALTIME ? CLOCK_REALTIME_COARSE : CLOCK_MONOTONIC_COARSE;
    return clock_gettime(clock, &time) == 0 ? clock_ns_of(time) : 0;
}

/* For a CPU clock, which takes a system call. Returns 0 if it cannot be read. */
static inline uint64_t clock_cpu_ns(clockid_t clock)
{
    struct timespec time = {0};
    KERNEL(clock_gettime, clock, &time);
    return clock_ns_of(time);
}

static inline uint64_t clock_now_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

/* The same by a system call, which costs a new child less than the page faults of its first use of the vDSO.
 */
static inline uint64_t clock_now_in_child_ns(void)
{
    uint64_t now_ns = clock_cpu_ns(CLOCK_MONOTONIC);
    return now_ns ? now_ns : clock_now_ns();
}

/* Whether the vDSO reads the time by itself, as it does with all but some old hardware. */
bool clock_needs_no_kernel(void);

/* The CPU clock of one of this process's threads, in the kernel's own encoding:
 * pthread_getcpuclockid() may not be given a thread that has exited. */
static inline clockid_t clock_of_thread(pid_t tid)
{
    return (clockid_t)(~(unsigned)tid << 3 | 6);
}

static inline pid_t clock_thread_id(clockid_t clock)
{
    return ~(clock >> 3);
}

/* That of any process, with all its threads. */
static inline clockid_t clock_of_process(pid_t pid)
{
    return (clockid_t)(~(unsigned)pid << 3 | 2);
}

/* Returns 0 once the thread has gone. */
static inline uint64_t clock_thread_cpu_ns(pid_t tid)
{
    return clock_cpu_ns(clock_of_thread(tid));
}

/* Moves `*reported_ns` up to `now_ns`, and returns how far. */
static inline uint64_t clock_advance(uint64_t *reported_ns, uint64_t now_ns)
{
    uint64_t elapsed_ns = now_ns > *reported_ns ? now_ns - *reported_ns : 0;
    *reported_ns += elapsed_ns;
    return elapsed_ns;
}

static inline struct timespec clock_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / SECOND_NS), .tv_nsec = (long)(ns % SECOND_NS)};
}
