/* usage: tiny_calls THREADS ROUNDS [SHIFT]. Each round of each thread makes ten calls that do almost nothing,
 * SHIFT bytes further down its stack. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#define TINY(name, body)                                                                                     \
    __attribute__((noinline)) static uint64_t name(uint64_t x)                                               \
    {                                                                                                        \
        __asm__ volatile("" : "+r"(x));                                                                      \
        return body;                                                                                         \
    }

TINY(add, x + 7)
TINY(flip, x ^ 0x55)
TINY(twice, x * 2)
TINY(left, add(flip(x)) + 1)
TINY(right, twice(add(x)) + 1)
TINY(round_of_calls, left(x) + right(x) + add(x) + flip(x) + twice(x))

static long rounds, stack_shift_bytes;

static void *run(void *unused)
{
    __asm__ volatile("" ::"r"(__builtin_alloca((size_t)stack_shift_bytes)));
    for (long i = 0; i < rounds; i++)
        round_of_calls((uint64_t)i);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[16];
    long count = argc >= 3 ? strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > 16)
        return 2;
    rounds = strtol(argv[2], NULL, 10);
    stack_shift_bytes = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, run, NULL);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
