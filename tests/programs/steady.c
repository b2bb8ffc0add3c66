/* Makes a thousand calls for each line of its input, echoes the line, and exits when the input ends. */
#include "program.h"

KEPT void leaf(void)
{
    WORK();
}

int main(void)
{
    for (char line[16]; fgets(line, sizeof line, stdin);) {
        for (int i = 0; i < 1000; i++)
            leaf();
        fputs(line, stdout);
        fflush(stdout);
    }
    return 0;
}
