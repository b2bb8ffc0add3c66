/* What the test programs share. Most have several modes, picked by their first argument. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Stays a function of its own, and is called as often as the source says. */
#define KEPT static __attribute__((noinline))
#define UNCOUNTED static inline __attribute__((no_instrument_function))
#define WORK() __asm__ volatile("" ::: "memory")

#define CHECK(condition)                                                                                     \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

/* Runs the function that the first argument names. Put one for each mode in main. */
#define MODE(function)                                                                                       \
    if (argc > 1 && strcmp(argv[1], #function) == 0)                                                         \
    return function(), 0

UNCOUNTED long clock_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

UNCOUNTED void burn_cpu_us(long us)
{
    for (long end = clock_us(CLOCK_THREAD_CPUTIME_ID) + us; clock_us(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (int i = 0; i < 2000; i++)
            WORK();
}
