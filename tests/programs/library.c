/* A shared library, for library_user.c. */
#include "program.h"

void library_entry(void);

KEPT void library_static(void)
{
    WORK();
}

void library_entry(void)
{
    library_static();
}
