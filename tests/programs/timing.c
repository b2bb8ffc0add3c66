/* Time spent in known proportions. */
#include <pthread.h>
#include <unistd.h>

#include "program.h"

KEPT void three_parts(void)
{
    burn_cpu_us(120000);
}

KEPT void one_part(void)
{
    burn_cpu_us(40000);
}

KEPT void sleeps(void)
{
    usleep(160000);
}

UNCOUNTED void *run_uncounted(void *unused)
{
    burn_cpu_us(200000);
    return unused;
}

KEPT void never_returns(void)
{
    burn_cpu_us(200000);
    exit(0);
}

KEPT void proportions(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run_uncounted, NULL);
    pthread_join(thread, NULL);
    /* Each change of function can cost a sample either way, so there are few. */
    for (int i = 0; i < 5; i++) {
        three_parts();
        one_part();
        sleeps();
    }
    never_returns();
}

/* Every sixteenth call is slow: a sampler with a fixed stride would see all of them, or none. */
KEPT void uneven(int round)
{
    if (round % 16 == 0)
        for (long end = clock_us(CLOCK_MONOTONIC) + 21; clock_us(CLOCK_MONOTONIC) < end;)
            WORK();
}

KEPT void latencies(void)
{
    for (int round = 0; round < 960000; round++)
        uneven(round);
    for (int i = 0; i < 5; i++)
        sleeps();
}

int main(int argc, char **argv)
{
    MODE(proportions);
    MODE(latencies);
    return 2;
}
