/* A plug-in, which Python can load too. */
#include "program.h"

#ifndef NAME
#define NAME step
#endif

KEPT void NAME(void)
{
    WORK();
}

void plug_in_run(void);

void plug_in_run(void)
{
    for (int i = 0; i < 1000; i++)
        NAME();
}
