/* Leaks of known sizes. test_heap_estimates.py knows the numbers. */
#include "blocks.h"

KEPT void leak_name(void)
{
    used(malloc(100));
}

KEPT void leak_page(void)
{
    used(malloc(4096));
}

KEPT void borrow(size_t size)
{
    free(used(malloc(size)));
}

/* 100,000 bytes. */
KEPT void small(void)
{
    for (int i = 0; i < 1000; i++) {
        borrow(16);
        leak_name();
    }
}

/* 39 MiB, of 6 GiB that are allocated as fast as can be. */
KEPT void among_churn(void)
{
    for (int i = 0; i < 10000; i++) {
        for (int k = 0; k < 20; k++)
            borrow(32 << 10);
        leak_page();
    }
}

/* Sixteen callers take turns at one call to malloc, and the nth leaks n * n * 100 blocks of 64 bytes. */
KEPT void *shared_malloc(void)
{
    return used(malloc(64));
}

#define CALLERS(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16)
#define X(n)                                                                                                 \
    KEPT void caller_##n(int round)                                                                          \
    {                                                                                                        \
        if (round % 256 < (n) * (n))                                                                         \
            used(shared_malloc());                                                                           \
    }
CALLERS(X)
#undef X

KEPT void in_turns(void)
{
    for (int round = 0; round < 256 * 100; round++) {
#define X(n) caller_##n(round);
        CALLERS(X)
#undef X
    }
}

KEPT void busily(void)
{
    while (clock_us(CLOCK_THREAD_CPUTIME_ID) < 500000)
        for (int i = 0; i < 1000; i++)
            borrow(2000);
}

int main(int argc, char **argv)
{
    MODE(busily);
    MODE(small);
    MODE(among_churn);
    MODE(in_turns);
    return 1;
}
