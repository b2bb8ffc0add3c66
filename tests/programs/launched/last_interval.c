/* Counts, works and sleeps, on two threads. Then it says its id, and ends as its argument says. */
#include <emberline.h>
#include <semaphore.h>

#include "../hosts/host.h"

static sem_t has_counted;

KEPT void leaf(void)
{
    EMBER_VALUE("answer", 42);
}

KEPT void *run_helper(void *unused)
{
    CHECK(pthread_setname_np(pthread_self(), "helper") == 0);
    for (int i = 0; i < 500; i++)
        leaf();
    sem_post(&has_counted);
    pause();
    return unused;
}

KEPT void rest(void)
{
    usleep(4 * BUSY_US);
}

KEPT void waits(void)
{
    pause();
}

KEPT void crashes(void)
{
    ((volatile char *)map_stack(0).ss_sp)[-1] = 0;
}

KEPT void aborts(void)
{
    abort();
}

KEPT void quits(void)
{
    _exit(7);
}

KEPT void quits_by_system_call(void)
{
    syscall(SYS_exit_group, 7);
}

int main(int argc, char **argv)
{
    CHECK(sem_init(&has_counted, 0, 0) == 0);
    start_thread(run_helper, NULL);
    CHECK(sem_wait(&has_counted) == 0);
    rest();
    busy();
    for (int i = 0; i < 1000; i++)
        leaf();
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    MODE(waits);
    MODE(crashes);
    MODE(aborts);
    MODE(quits);
    MODE(quits_by_system_call);
    return 2;
}
