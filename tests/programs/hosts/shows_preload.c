/* Prints LD_PRELOAD, and ends with status 3. */
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    const char *list = getenv("LD_PRELOAD");
    puts(list ? list : "unset");
    return 3;
}
