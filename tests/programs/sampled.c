/* Stacks of known shapes, for a profiler that unwinds. It needs no agent unless it is to start one. */
#include <emberline.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

#include "program.h"

#pragma weak ember_start

/* Keeps the call before it from being a tail call. */
#define THEN_RETURN() WORK()

static sem_t go;

KEPT void busy(long us)
{
    burn_cpu_us(us);
    THEN_RETURN();
}

static void run_threads(int count, void *(*routine)(void *))
{
    pthread_t threads[count];
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, routine, NULL) == 0);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

KEPT void *run_early(void *unused)
{
    prctl(PR_SET_NAME, "early");
    sem_wait(&go);
    busy(400000);
    return unused;
}

KEPT int run_c11(void *unused)
{
    prctl(PR_SET_NAME, "c11");
    busy(400000);
    return unused != NULL;
}

KEPT void has_unannounced_threads(void)
{
    pthread_t early;
    pthread_create(&early, NULL, run_early, NULL);
    usleep(20000);
    CHECK(ember_start(
              &(struct ember_options){.size = sizeof(struct ember_options), .url = getenv("TEST_URL")}) == 0);
    usleep(300000);
    sem_post(&go);
    pthread_join(early, NULL);

    thrd_t c11;
    CHECK(thrd_create(&c11, run_c11, NULL) == thrd_success);
    thrd_join(c11, NULL);
}

KEPT void *run_brief(void *unused)
{
    busy(1000);
    return unused;
}

KEPT void has_brief_threads(void)
{
    for (int i = 0; i < 800; i++) {
        run_threads(1, run_brief);
        busy(500);
    }
}

static long job_us;

KEPT void *run_job(void *unused)
{
    busy(job_us);
    return unused;
}

/* After so many brief threads, most of the next get no timer. */
KEPT void has_long_threads_after_brief_ones(void)
{
    job_us = 200;
    for (int i = 0; i < 2000; i++)
        run_threads(1, run_job);
    job_us = 100000;
    for (int i = 0; i < 8; i++)
        run_threads(1, run_job);
}

KEPT void naps(void)
{
    usleep(30000);
    THEN_RETURN();
}

KEPT void polls(void)
{
    poll(NULL, 0, 10);
    THEN_RETURN();
}

/* Its frame can be found only from the frame pointer, which nothing below it saves. */
KEPT void polls_with_an_array(nfds_t count)
{
    struct pollfd none[count];
    memset(none, -1, sizeof none);
    poll(none, count, 20);
    THEN_RETURN();
}

KEPT void waits(void)
{
    for (volatile nfds_t round = 1; round <= 30; round++) {
        naps();
        polls();
        polls_with_an_array(round);
    }
    THEN_RETURN();
}

KEPT void *run_idle(void *unused)
{
    prctl(PR_SET_NAME, "idle");
    sem_wait(&go);
    return unused;
}

KEPT void has_idle_threads(void)
{
    pthread_t thread;
    for (int i = 0; i < 20; i++)
        pthread_create(&thread, NULL, run_idle, NULL);
    sleep(1);
}

KEPT void descend(int depth)
{
    depth ? descend(depth - 1) : busy(150000);
    THEN_RETURN();
}

KEPT void recurses(void)
{
    descend(900);
    descend(5000);
    THEN_RETURN();
}

KEPT void in_coroutine(void)
{
    busy(200000);
    THEN_RETURN();
}

KEPT void switches_stacks(void)
{
    static ucontext_t home, away;
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    away.uc_link = &home;
    makecontext(&away, in_coroutine, 0);
    swapcontext(&home, &away);
    free(away.uc_stack.ss_sp);
}

static int compare_numbers(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

KEPT void sorts(void)
{
    static int numbers[100000];
    for (long end = clock_us(CLOCK_THREAD_CPUTIME_ID) + 400000; clock_us(CLOCK_THREAD_CPUTIME_ID) < end;)
        qsort(numbers, 100000, sizeof *numbers, compare_numbers);
}

KEPT void reads_the_clock(void)
{
    for (long end = clock_us(CLOCK_MONOTONIC) + 300000; clock_us(CLOCK_MONOTONIC) < end;)
        WORK();
}

static void does_nothing(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
}

/* Whenever the timer falls due in the call that lets the signals in, all three are delivered together. */
KEPT void takes_signals(void)
{
    sigset_t both;
    sigemptyset(&both);
    sigaddset(&both, SIGUSR1);
    sigaddset(&both, SIGURG);
    struct sigaction action = {.sa_sigaction = does_nothing, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && sigaction(SIGURG, &action, NULL) == 0);
    for (long end = clock_us(CLOCK_THREAD_CPUTIME_ID) + 600000; clock_us(CLOCK_THREAD_CPUTIME_ID) < end;) {
        sigprocmask(SIG_BLOCK, &both, NULL);
        CHECK(raise(SIGUSR1) == 0 && raise(SIGURG) == 0);
        sigprocmask(SIG_UNBLOCK, &both, NULL);
    }
}

int main(int argc, char **argv)
{
    sem_init(&go, 0, 0);
    MODE(has_unannounced_threads);
    MODE(has_brief_threads);
    MODE(has_long_threads_after_brief_ones);
    MODE(waits);
    MODE(has_idle_threads);
    MODE(recurses);
    MODE(switches_stacks);
    MODE(sorts);
    MODE(takes_signals);
    MODE(reads_the_clock);
    return 2;
}
