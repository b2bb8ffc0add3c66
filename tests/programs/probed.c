/* For each line of its input, calls `weigh` a hundred times and echoes the line. Variables change that:
 *   IN_A_CHILD   a new child makes those calls, a moment after it has started
 *   BUSY         it uses some CPU time while it waits
 *   HOT          it makes calls all the time while it waits */
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"

__attribute__((noipa)) long weigh(long grams, const char *fruit)
{
    WORK();
    return grams + *fruit;
}

static void weigh_all(void)
{
    for (int i = 0; i < 100; i++)
        weigh(7, "plum");
}

static char *await_line(char *line, int size)
{
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    while (getenv("HOT") && poll(&input, 1, 0) == 0)
        for (int i = 0; i < 1000; i++)
            weigh_all();
    while (getenv("BUSY") && poll(&input, 1, 1) == 0)
        burn_cpu_us(1000);
    /* However little it was let run meanwhile, it now has time to do what its collector has asked. */
    burn_cpu_us(getenv("BUSY") ? 40000 : 0);
    return fgets(line, size, stdin);
}

int main(void)
{
    for (char line[16]; await_line(line, sizeof line);) {
        if (!getenv("IN_A_CHILD")) {
            weigh_all();
        } else if (fork() == 0) {
            usleep(300000);
            weigh_all();
            exit(0);
        }
        wait(NULL);
        fputs(line, stdout);
        fflush(stdout);
    }
    return 0;
}
