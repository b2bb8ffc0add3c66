/* usage: blocking waits|spins. Each function in_NAME calls glibc's NAME. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "program.h"

#define CALLS(name, ...)                                                                                     \
    KEPT void in_##name(void)                                                                                \
    {                                                                                                        \
        long result = (long)name(__VA_ARGS__);                                                               \
        __asm__ volatile("" ::"r"(result));                                                                  \
    }

static int input, output;
static char buffer[1 << 16];
static FILE *stream;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static sem_t semaphore;
static pthread_t last_thread;

CALLS(read, input, buffer, sizeof buffer)
CALLS(write, output, buffer, 1)
CALLS(poll, NULL, 0, -1)
CALLS(sleep, 1000)
CALLS(usleep, 500000)
CALLS(pthread_cond_wait, &condition, &lock)
CALLS(sem_wait, &semaphore)
CALLS(pthread_join, last_thread, NULL)
CALLS(fgets, buffer, 10, stream)

static void *run(void *function)
{
    ((void (*)(void))function)();
    abort();
}

static void waits(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0 && sem_init(&semaphore, 0, 0) == 0 && pthread_mutex_lock(&lock) == 0);
    input = ends[0];
    stream = fdopen(dup(input), "r");
    /* As after a tail call, none of the program is on this one's stack. */
    void *(*pauses)(void *) = (void *)pause;
    CHECK(pthread_create(&last_thread, NULL, pauses, NULL) == 0);
    void (*const functions[])(void) = {in_read,     in_poll,         in_sleep, in_pthread_cond_wait,
                                       in_sem_wait, in_pthread_join, in_fgets};
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        CHECK(pthread_create(&(pthread_t){0}, NULL, run, (void *)functions[i]) == 0);
    in_usleep();
}

static void spins(void)
{
    input = open("/dev/zero", O_RDONLY);
    output = open("/dev/null", O_WRONLY);
    for (long end = clock_us(CLOCK_THREAD_CPUTIME_ID) + 300000; clock_us(CLOCK_THREAD_CPUTIME_ID) < end;) {
        for (int i = 0; i < 10; i++)
            in_read();
        for (int i = 0; i < 100; i++)
            in_write();
    }
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "spins") == 0)
        spins();
    else
        waits();
    _exit(0);
}
