/* Hosts with their own ideas about signals. */
#include <poll.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/time.h>

#include "host.h"

UNCOUNTED sigset_t block_every_signal(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    return all;
}

KEPT void waits_for_every_signal(void)
{
    sigset_t all = block_every_signal();
    busy();
    /* It would be fatal on one of the agent's threads. */
    kill(getpid(), SIGTERM);
    CHECK(sigwaitinfo(&all, NULL) == SIGTERM);
    CHECK(sigtimedwait(&all, NULL, &(struct timespec){0}) == -1);
}

KEPT void reads_a_signalfd(void)
{
    sigset_t all = block_every_signal();
    int signals = signalfd(-1, &all, SFD_NONBLOCK);
    busy();
    kill(getpid(), SIGHUP);
    struct signalfd_siginfo received[2];
    CHECK(read(signals, received, sizeof received) == sizeof *received && received->ssi_signo == SIGHUP);
}

KEPT void resets_every_handler(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    busy();
}

KEPT void ignores_every_signal(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_IGN);
    busy();
}

static atomic_int arrivals[NSIG];

UNCOUNTED void count_arrival(int number)
{
    arrivals[number]++;
}

/* As Go does, and a program with a profiler of its own. */
KEPT void handles_every_signal(void)
{
    for (int number = 1; number < NSIG; number++)
        if (number != SIGABRT)
            signal(number, count_arrival);
    struct itimerval old;
    CHECK(setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = 5000}, &old) == 0);
    CHECK(!timerisset(&old.it_value));
    busy();
    while (!arrivals[SIGPROF])
        continue;
    for (int number = 1; number < NSIG; number++)
        CHECK(arrivals[number] == (number == SIGPROF));
}

KEPT void *stay_until_told(void *barrier)
{
    pthread_barrier_wait(barrier);
    return NULL;
}

/* glibc tells the other threads with the signal that the agent uses, and waits for their answers. */
KEPT void changes_its_ids(void)
{
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t other = start_thread(stay_until_told, &barrier);
    for (int i = 0; i < 100; i++) {
        CHECK(setuid(getuid()) == 0);
        work_for_us(100);
    }
    pthread_barrier_wait(&barrier);
    join(other);
    busy();
}

KEPT void sleep_in_every_way(int epoll, int ms)
{
    CHECK(poll(NULL, 0, ms) == 0);
    CHECK(epoll_wait(epoll, &(struct epoll_event){0}, 1, ms) == 0);
    CHECK(select(0, NULL, NULL, NULL, &(struct timeval){.tv_usec = ms * 1000}) == 0);
    CHECK(nanosleep(&(struct timespec){.tv_nsec = ms * 1000000}, NULL) == 0);
}

KEPT void *sleep_for_long(void *unused)
{
    sleep_in_every_way(epoll_create1(0), 50);
    return unused;
}

/* With no time to wait, the thread is mostly inside these calls when its timer falls due. */
KEPT void sleeps_often(void)
{
    pthread_t sleeper = start_thread(sleep_for_long, NULL);
    int epoll = epoll_create1(0);
    for (int i = 0; i < 25; i++) {
        FOR_CPU_US (1000)
            sleep_in_every_way(epoll, 0);
        sleep_in_every_way(epoll, 1);
    }
    busy();
    join(sleeper);
}

KEPT void descend(int depth)
{
    CHECK(errno == EDOM);
    if (depth)
        descend(depth - 1);
    else
        work_for_us(10000);
    CHECK(*(volatile int *)&errno == EDOM);
}

KEPT void relies_on_errno(void)
{
    errno = EDOM;
    descend(500);
    busy();
    CHECK(errno == EDOM);
}

KEPT void on_signal(int number)
{
    (void)number;
    busy();
}

KEPT void works_in_a_handler(void)
{
    handle(SIGUSR1, on_signal, 0);
    raise(SIGUSR1);
}

KEPT void works_on_its_signal_stack(void)
{
    stack_t stack = map_stack(LARGE_SIGNAL_STACK_BYTES);
    CHECK(sigaltstack(&stack, NULL) == 0);
    handle(SIGUSR1, on_signal, SA_ONSTACK);
    raise(SIGUSR1);
}

/* Only a bare system call can. */
KEPT void blocks_the_agents_signal(void)
{
    uint64_t all = UINT64_MAX;
    CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof all) == 0);
    busy();
    busy();
}

/* No signal comes until such a call returns, however many periods it lasts. */
KEPT void fill_pages(void)
{
    size_t bytes = 64 << 20;
    void *pages = mmap(NULL, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    CHECK(pages != MAP_FAILED && munmap(pages, bytes) == 0);
}

/* On a busy machine a thread can miss several ticks in a row, and that time goes to whatever it runs next. So
 * the calls come last, and take long enough for the agent's longest gap, ten ticks, to be a small part. */
KEPT void makes_long_system_calls(void)
{
    busy();
    long start_us = clock_us(CLOCK_THREAD_CPUTIME_ID);
    FOR_CPU_US (4L * BUSY_US)
        fill_pages();
    printf("%ld\n", clock_us(CLOCK_THREAD_CPUTIME_ID) - start_us);
}

int main(int argc, char **argv)
{
    MODE(waits_for_every_signal);
    MODE(reads_a_signalfd);
    MODE(resets_every_handler);
    MODE(ignores_every_signal);
    MODE(handles_every_signal);
    MODE(changes_its_ids);
    MODE(sleeps_often);
    MODE(relies_on_errno);
    MODE(works_in_a_handler);
    MODE(works_on_its_signal_stack);
    MODE(blocks_the_agents_signal);
    MODE(makes_long_system_calls);
    return 2;
}
