/* Values from four threads. Not instrumented: its only frames are scopes. */
#include <emberline.h>
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

#include "program.h"

enum {
    THREADS = 4,
    ROUNDS = 200000
};

KEPT void on_read(void)
{
    puts("read");
}

KEPT void on_write(void)
{
    puts("write");
}

/* test_values.py has the same function. Some values are frequent throughout, one only at the end. */
static int64_t size_of(int64_t thread, int64_t round)
{
    if (round > ROUNDS * 3 / 4 && round % 2)
        return 777777;
    return round % 3 == 0 ? round % 4 * 100 : (round * 7919 + thread) % 5000 - 10;
}

static void *run(void *number)
{
    for (int64_t round = 0; round < ROUNDS; round++) {
        {
            EMBER_SCOPE("receive");
            EMBER_VALUE("size", size_of((intptr_t)number, round));
            EMBER_TEXT("command", round % 4 ? "GET" : "SET <b>");
        }
        EMBER_SCOPE("reply");
        EMBER_VALUE("size", 8);
        EMBER_VALUE_N("bytes", round % 2, 10 + round % 2);
        EMBER_TARGET("handler", round % 5 ? on_read : on_write);
        if (round % 20000 == 0)
            usleep(10000);
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, run, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    EMBER_VALUE("extremes", INT64_MIN);
    EMBER_VALUE("extremes", INT64_MAX);
    EMBER_VALUE_N("extremes", 5, 0);
    EMBER_VALUE_N("extremes", 5, -1);
    EMBER_TEXT("odd texts", NULL);
    EMBER_TEXT("odd texts", "");
    EMBER_TEXT("odd texts", "xéééééééééééééééééééééééééééééééééééééééé");
    EMBER_TARGET("odd targets", NULL);
    EMBER_TARGET("odd targets", getppid);
    return 0;
}
