/* Has more threads than RLIMIT_SIGPENDING allows timers. */
#include <semaphore.h>
#include <sys/resource.h>

#include "../hosts/host.h"

static sem_t has_started, may_wake;

KEPT void *run_idle(void *unused)
{
    sem_post(&has_started);
    pause();
    return unused;
}

/* The agent may have a quarter of them. */
static void make_own_timers(rlim_t limit)
{
    for (rlim_t i = 0; i < limit * 2 / 3; i++)
        CHECK(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_NONE}, &(timer_t){0}) ==
              0);
}

static void use_up_the_limit(void)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_SIGPENDING, &limit) == 0);
    for (rlim_t i = 0; i < limit.rlim_cur + 20; i++) {
        start_thread(run_idle, NULL);
        CHECK(sem_wait(&has_started) == 0);
    }
    make_own_timers(limit.rlim_cur);
}

KEPT void *run_job(void *unused)
{
    sem_post(&has_started);
    CHECK(sem_wait(&may_wake) == 0);
    /* An idle thread among many is looked at so rarely that it may run for half a second unseen. */
    work_for_us(25 * BUSY_US);
    return unused;
}

KEPT void starts_a_thread_late(void)
{
    use_up_the_limit();
    sem_post(&may_wake);
    join(start_thread(run_job, NULL));
}

KEPT void wakes_an_old_thread(void)
{
    pthread_t old = start_thread(run_job, NULL);
    CHECK(sem_wait(&has_started) == 0);
    use_up_the_limit();
    usleep(500000);
    sem_post(&may_wake);
    join(old);
}

int main(int argc, char **argv)
{
    CHECK(sem_init(&has_started, 0, 0) == 0 && sem_init(&may_wake, 0, 0) == 0);
    MODE(starts_a_thread_late);
    MODE(wakes_an_old_thread);
    return 2;
}
