/* A library that calls itself once as it is loaded. */
#include "../program.h"

#ifndef VERSION
#define VERSION 1
#endif

__attribute__((noinline, weak)) long plug_in_step(long number)
{
    return number + 7;
}

__attribute__((constructor)) static void start(void)
{
    CHECK(plug_in_step(VERSION) == VERSION + 7);
}
