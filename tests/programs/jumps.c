/* longjmp, followed by each kind of call that could be mistaken for part of what it left. */
#include <setjmp.h>

#include "program.h"

enum {
    ROUNDS = 1000
};

static jmp_buf landing;

KEPT void leaf(void)
{
    WORK();
}

KEPT void large(void)
{
    char space[2000];
    memset(space, 0, sizeof space);
    __asm__ volatile("" : : "r"(space) : "memory");
    leaf();
}

KEPT void jump(void)
{
    large();
    longjmp(landing, 1);
}

KEPT void middle(void)
{
    jump();
    WORK();
}

KEPT void then_the_same_call(void)
{
    for (volatile int i = 0; i < ROUNDS; i++)
        if (!setjmp(landing))
            middle();
}

/* `large` reaches below both abandoned frames, and is also a real child of the innermost. */
KEPT void then_a_larger_frame(void)
{
    for (volatile int i = 0; i < ROUNDS; i++) {
        if (!setjmp(landing))
            middle();
        large();
    }
}

KEPT void then_another_handler(void)
{
    static void (*volatile const handlers[])(void) = {middle, leaf, middle, large};
    for (volatile int i = 0; i < 2 * ROUNDS; i++)
        if (!setjmp(landing))
            handlers[i % 4]();
}

KEPT void nest(int depth)
{
    if (depth == 4)
        longjmp(landing, 1);
    if (depth != 2 || !setjmp(landing))
        nest(depth + 1);
    if (depth == 1)
        leaf();
}

KEPT void within_recursion(void)
{
    for (int i = 0; i < ROUNDS; i++)
        nest(1);
}

int main(int argc, char **argv)
{
    MODE(then_the_same_call);
    MODE(then_a_larger_frame);
    MODE(then_another_handler);
    MODE(within_recursion);
    return 2;
}
