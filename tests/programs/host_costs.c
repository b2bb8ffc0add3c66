/* Does what a profiler makes dearer, one step for each line of its input: a step's name and a number. It
 * answers with the step's result, and the CPU time and the time that the step took, in microseconds. */
#include <semaphore.h>
#include <stdbool.h>
#include <sys/resource.h>

#include "hosts/host.h"

static pthread_attr_t attributes;
static sem_t started;

UNCOUNTED long family_cpu_us(void)
{
    struct rusage children;
    CHECK(getrusage(RUSAGE_CHILDREN, &children) == 0);
    return clock_us(CLOCK_PROCESS_CPUTIME_ID) + children.ru_utime.tv_usec + children.ru_stime.tv_usec +
           (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * 1000000;
}

static long fork_each(long count, void (*end)(int))
{
    for (long i = 0; i < count; i++) {
        pid_t child = fork();
        if (child == 0)
            end(0);
        CHECK(status_of(child) == 0);
    }
    return count;
}

static void become_true(int status)
{
    execl("/bin/true", "true", NULL);
    _exit(status + 1);
}

static long fork_and_quit(long count)
{
    return fork_each(count, _exit);
}

static long fork_and_exit(long count)
{
    return fork_each(count, exit);
}

static long fork_and_exec(long count)
{
    return fork_each(count, become_true);
}

KEPT void *do_nothing(void *unused)
{
    return unused;
}

static long create_and_join(long count)
{
    for (long i = 0; i < count; i++)
        join(start_thread(do_nothing, NULL));
    return count;
}

KEPT void *stay_idle(void *unused)
{
    sem_post(&started);
    while (true)
        pause();
    return unused;
}

/* Returns how many it could start. */
static long add_idle_threads(long most)
{
    long count = 0;
    for (pthread_t thread; count < most && pthread_create(&thread, &attributes, stay_idle, NULL) == 0;
         count++)
        CHECK(sem_wait(&started) == 0);
    return count;
}

static long set_stack_kib(long kib)
{
    CHECK(pthread_attr_setstacksize(&attributes, (size_t)kib << 10) == 0);
    return kib;
}

/* Neighbours with different rights stay apart. */
static long add_mappings(long count)
{
    for (long i = 0; i < count; i++)
        CHECK(mmap(NULL, 1, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    return count;
}

static long work_ms(long ms)
{
    work_for_us(ms * 1000);
    return ms;
}

#define STEP(function)                                                                                       \
    {                                                                                                        \
#function, function                                                                                  \
    }

static const struct step {
    const char *name;
    long (*run)(long);
} steps[] = {
    STEP(fork_and_quit),    STEP(fork_and_exit), STEP(fork_and_exec), STEP(create_and_join),
    STEP(add_idle_threads), STEP(set_stack_kib), STEP(add_mappings),  STEP(work_ms),
};

int main(void)
{
    CHECK(pthread_attr_init(&attributes) == 0 && sem_init(&started, 0, 0) == 0);
    setlinebuf(stdout);
    printf("%d\n", getpid());
    for (char line[64], *number; fgets(line, sizeof line, stdin);) {
        CHECK((number = strchr(line, ' ')));
        *number++ = '\0';
        const struct step *step = steps;
        while (strcmp(step->name, line) != 0)
            CHECK(++step < steps + sizeof steps / sizeof *steps);
        long start_cpu_us = family_cpu_us(), start_us = clock_us(CLOCK_MONOTONIC);
        long result = step->run(atol(number)), elapsed_us = clock_us(CLOCK_MONOTONIC) - start_us;
        printf("%ld %ld %ld\n", result, family_cpu_us() - start_cpu_us, elapsed_us);
    }
    return 0;
}
