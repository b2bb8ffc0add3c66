/* Ordinary calls of every shape that moves the stack pointer, with no longjmp or exception. */
#include <alloca.h>
#include <emberline.h>

#include "program.h"

static volatile int one = 1;

KEPT void leaf(void)
{
    WORK();
}

static inline __attribute__((always_inline)) void inner_inline(void)
{
    leaf();
}

static inline __attribute__((always_inline)) void outer_inline(void)
{
    inner_inline();
    inner_inline();
}

KEPT int nine_arguments(int a, int b, int c, int d, int e, int f, int g, int h, int i)
{
    leaf();
    return a + b + c + d + e + f + g + h + i;
}

KEPT void pushes_arguments(void)
{
    one = nine_arguments(one, one, one, one, one, one, one, one, one) / 9;
    outer_inline();
}

KEPT void grows_its_frame(size_t bytes)
{
    leaf();
    char *space = alloca(bytes);
    __asm__ volatile("" : : "r"(space) : "memory");
    outer_inline();
}

KEPT void has_a_large_frame(void)
{
    _Alignas(64) char space[600000];
    __asm__ volatile("" : : "r"(space) : "memory");
    leaf();
}

KEPT int compare(const void *left, const void *right)
{
    leaf();
    return *(const int *)left - *(const int *)right;
}

KEPT void has_scopes(void)
{
    EMBER_SCOPE("outer scope");
    for (int i = 0; i < 3; i++) {
        EMBER_SCOPE("inner scope");
        if (i == one)
            continue;
        leaf();
    }
}

KEPT void shapes(void)
{
    for (int i = 0; i < 1000; i++) {
        pushes_arguments();
        grows_its_frame(16 * (size_t)(1 + i * 7 % 50));
        has_a_large_frame();
        has_scopes();
        int pair[] = {2, 1};
        qsort(pair, 2, sizeof *pair, compare);
    }
}

/* Free to be inlined into itself. */
static int fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static void pong(int depth);

KEPT void ping(int depth)
{
    if (depth)
        pong(depth - 1);
    else
        leaf();
    WORK();
}

KEPT void pong(int depth)
{
    ping(depth);
    WORK();
}

KEPT void recursion(void)
{
    CHECK(fibonacci(20 * one) == 6765);
    ping(20000);
}

KEPT void descend(int depth)
{
    if (depth > 1)
        descend(depth - 1);
    WORK();
}

KEPT void very_deep(void)
{
    descend(140000);
    leaf();
}

int main(int argc, char **argv)
{
    MODE(shapes);
    MODE(recursion);
    MODE(very_deep);
    return 2;
}
