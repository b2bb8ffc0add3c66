/* usage: indirect_calls THREADS CALLS TARGETS. Each thread makes its calls from one place, to targets whose
 * frequencies follow Zipf's law. */
#include <pthread.h>
#include <stdint.h>

#include "handlers.h"
#include "program.h"

/* Too long a sequence for the processor to learn. */
static uint8_t draws[1 << 16];
static long calls;

static void draw(long targets)
{
    double sum = 0;
    for (long rank = 1; rank <= targets; rank++)
        sum += 1.0 / (double)rank;
    for (size_t i = 0; i < sizeof draws; i++)
        for (double left = drand48() * sum; (left -= 1.0 / (draws[i] + 1)) > 0 && draws[i] + 1 < targets;)
            draws[i]++;
}

static void *run(void *unused)
{
    for (long i = 0, count = calls; i < count; i++)
        handlers[draws[(uint16_t)i]]();
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[16];
    long count = argc == 4 ? strtol(argv[1], NULL, 10) : 0;
    CHECK(count >= 1 && count <= 16);
    calls = strtol(argv[2], NULL, 10);
    draw(strtol(argv[3], NULL, 10));
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, run, NULL);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
