/* 4,096 calls of memset, each of which sees 200 sizes on each of $THREADS threads. Prints a line, and waits.
 */
#include <pthread.h>

#include "program.h"

enum {
    MOST_THREADS = 8,
    ROUNDS = 400
};

#define TWICE(code) code code
#define SIXTEEN_TIMES(code) TWICE(TWICE(TWICE(TWICE(code))))

static pthread_barrier_t barrier;

KEPT void clear(char *buffer, size_t size)
{
    SIXTEEN_TIMES(SIXTEEN_TIMES(SIXTEEN_TIMES(memset(buffer, 0, size); WORK();)))
}

static void *run(void *unused)
{
    char buffer[256];
    for (size_t round = 0; round < ROUNDS; round++)
        clear(buffer, round % 2 ? 255 : round / 2);
    pthread_barrier_wait(&barrier);
    return unused;
}

int main(void)
{
    pthread_t threads[MOST_THREADS];
    unsigned long count = strtoul(getenv("THREADS") ?: "1", NULL, 10);
    CHECK(count <= MOST_THREADS && pthread_barrier_init(&barrier, NULL, count) == 0);
    for (unsigned i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, run, NULL);
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    puts("done");
    fflush(stdout);
    return getchar() != EOF;
}
