/* Indirect calls and copies on four threads, with no word of the agent. test_sites.py knows the numbers. */
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

#include "handlers.h"
#include "program.h"

enum {
    THREADS = 4,
    ROUNDS = 40000
};

/* Two values alternate throughout, one comes only at the end, and the rest are many and rare. */
UNCOUNTED size_t size_of(size_t thread, size_t round)
{
    if (round > ROUNDS * 3 / 4 && round % 2)
        return 777;
    return round % 5 == 0 ? 24 + round % 2 * 16 : 1000 + (round * 7919 + thread) % 3001;
}

KEPT void dispatch(size_t number)
{
    handlers[number % HANDLERS](); /* site: handler */
    WORK();
}

KEPT void from_client(size_t size)
{
    dispatch(size);
    WORK();
}

KEPT void from_timer(void)
{
    dispatch(7);
    WORK();
}

KEPT int copy(const char *from, size_t size)
{
    char to[4096];
    memcpy(to, from, size); /* site: memcpy */
    __asm__ volatile("" : : "r"(to) : "memory");
    memmove(to + 1, to, size); /* site: memmove */
    WORK();
    memset(to, 0, size); /* site: memset */
    WORK();
    return memcmp(to, from, size) == 0; /* site: memcmp */
}

KEPT void *run(void *number)
{
    static const char zeros[4096];
    const char *volatile from = zeros;
    for (size_t round = 0; round < ROUNDS; round++) {
        volatile size_t size = size_of((size_t)number, round);
        from_client(size);
        CHECK(copy(from, size));
        if (round % 4 == 0)
            from_timer();
        if (round % 8000 == 0)
            usleep(10000);
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, run, (void *)i);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
