/* Threads that are short-lived, asleep or busy when the program ends. */
#include <emberline.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "program.h"

static sem_t done;
static pthread_key_t key;

KEPT void leaf(void)
{
    EMBER_VALUE("visits", 1);
}

KEPT void repeat(int times)
{
    for (int i = 0; i < times; i++)
        leaf();
}

UNCOUNTED void name_self(const char *role, long number)
{
    char name[16];
    snprintf(name, sizeof name, "%s-%d", role, (short)number);
    pthread_setname_np(pthread_self(), name);
}

KEPT void destroy_value(void *value)
{
    (void)value;
    leaf();
}

KEPT void *run_brief(void *number)
{
    pthread_setspecific(key, &key);
    repeat(10);
    if ((long)number % 100 == 0)
        pthread_exit(NULL);
    return NULL;
}

UNCOUNTED void *start_brief(void *number)
{
    name_self("brief", (long)number);
    return run_brief(number);
}

KEPT void short_lived(void)
{
    pthread_key_create(&key, destroy_value);
    for (long first = 0; first < 10000; first += 8) {
        pthread_t threads[8];
        for (long i = 0; i < 8; i++)
            CHECK(pthread_create(&threads[i], NULL, start_brief, (void *)(first + i)) == 0);
        for (long i = 0; i < 8; i++)
            pthread_join(threads[i], NULL);
    }
}

KEPT void *run_sleeper(void *number)
{
    name_self("sleeper", (long)number);
    repeat(100);
    sem_post(&done);
    for (;;)
        pause();
}

KEPT void *run_busy(void *number)
{
    name_self("busy", (long)number);
    repeat(200000);
    sem_post(&done);
    for (;;)
        WORK();
}

KEPT void *run_finisher(void *number)
{
    name_self("finisher", (long)number);
    repeat(7);
    return NULL;
}

KEPT void every_state(void)
{
    pthread_t thread;
    sem_init(&done, 0, 0);
    for (long i = 1; i <= 3; i++) {
        pthread_create(&thread, NULL, run_sleeper, (void *)i);
        pthread_create(&thread, NULL, run_busy, (void *)i);
        pthread_create(&thread, NULL, run_finisher, (void *)i);
        pthread_join(thread, NULL);
    }
    for (int i = 0; i < 6; i++)
        sem_wait(&done);
    usleep(100000);
}

int main(int argc, char **argv)
{
    MODE(short_lived);
    MODE(every_state);
    return 2;
}
