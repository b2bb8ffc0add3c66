// Busy functions whose names are part of those of functions that are worth counting.
#include "program.h"

#ifndef MARK
#define MARK
#endif

struct Grid {
    MARK __attribute__((noinline)) static void at()
    {
        WORK();
    }
    __attribute__((noinline)) static void attach()
    {
        WORK();
    }
    __attribute__((noinline)) static void width()
    {
        WORK();
    }
};

MARK KEPT void date()
{
    WORK();
}
KEPT void validate_request()
{
    WORK();
}

int main()
{
    Grid::attach();
    validate_request();
    for (int i = 0; i < 3000000; i++) {
        Grid::at();
        Grid::width();
        date();
    }
}
