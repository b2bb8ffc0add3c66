/* Children that carry on, and children that exec, of a parent with a busy thread. */
#include <emberline.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"

static atomic_bool is_over;

KEPT void in_parent(void)
{
    EMBER_TEXT("where", "parent");
}

KEPT void in_child(void)
{
    EMBER_TEXT("where", "child");
}

KEPT void in_thread(void)
{
    WORK();
}

KEPT void *run_thread(void *unused)
{
    long calls = 0;
    for (; !is_over; calls++)
        in_thread();
    printf("%ld\n", calls);
    return unused;
}

KEPT void spawn(int generations)
{
    pid_t child = fork();
    if (child == 0) {
        for (int i = 0; i < 100; i++)
            in_child();
        burn_cpu_us(20000);
        if (generations > 1)
            spawn(generations - 1);
        exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

KEPT void run_true(void)
{
    pid_t child = fork();
    if (child == 0) {
        burn_cpu_us(3000);
        execl("/bin/true", "true", NULL);
        abort();
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run_thread, NULL);
    for (int round = 0; round < 10; round++) {
        for (int i = 0; i < 1000; i++)
            in_parent();
        spawn(2);
        for (int i = 0; i < 5; i++)
            run_true();
    }
    is_over = 1;
    pthread_join(thread, NULL);
    return 0;
}
