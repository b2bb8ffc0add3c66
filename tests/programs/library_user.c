/* Calls into library.c, and takes a function's address so that a non-PIE build gives it one of its own. */
#include <unistd.h>

#include "program.h"

void library_entry(void);

static void (*volatile entry)(void);

KEPT void program_static(void)
{
    entry = library_entry;
    entry();
}

int main(void)
{
    CHECK(chdir("/") == 0);
    program_static();
    return 0;
}
