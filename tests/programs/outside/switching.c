/* Two threads on one processor hand it to each other, so many times. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

static int there[2], back[2];
static long count;

static void relay(int from, int to)
{
    char token;
    for (long i = 0; i < count; i++)
        if (read(from, &token, 1) != 1 || write(to, &token, 1) != 1)
            abort();
}

static void *answer(void *unused)
{
    relay(there[0], back[1]);
    return unused;
}

int main(int argc, char **argv)
{
    cpu_set_t one;
    pthread_t thread;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    if (sched_setaffinity(0, sizeof one, &one) || pipe(there) || pipe(back) || write(back[1], "", 1) != 1 ||
        pthread_create(&thread, NULL, answer, NULL))
        return 1;
    relay(back[0], there[1]);
    return pthread_join(thread, NULL);
}
