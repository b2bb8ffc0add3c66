// Exceptions through functions, a scope and a destructor.
#include <emberline.h>

#include "program.h"

extern "C" {

__attribute__((noinline)) void leaf()
{
    WORK();
}

__attribute__((noinline)) void clean_up()
{
    WORK();
}

__attribute__((noinline)) void thrower(int round)
{
    if (round % 4 == 0)
        throw round;
}

struct Guard {
    __attribute__((no_instrument_function, always_inline)) ~Guard()
    {
        clean_up();
    }
};

__attribute__((noinline)) void middle(int round)
{
    EMBER_SCOPE("scope");
    thrower(round);
    WORK();
}

__attribute__((noinline)) void guarded(int round)
{
    Guard guard;
    middle(round);
}

__attribute__((noinline)) void catcher(int round)
{
    try {
        guarded(round);
    } catch (int) {
        leaf();
    }
}
}

int main()
{
    for (int round = 0; round < 1000; round++)
        catcher(round);
}
