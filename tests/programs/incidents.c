/* usage: incidents spike|ramp|leak SECONDS FROM UNTIL, a service that has that incident between two of its
 * seconds; or incidents busy REQUESTS, a benchmark. -DSLOW=N makes all its work N times as costly. */
#include <stdint.h>
#include <unistd.h>

#include "program.h"

#ifndef SLOW
#define SLOW 1
#endif

#define SESSIONS 2000

static volatile uint64_t sink;
static void *volatile leaked, *sessions[SESSIONS];

static inline __attribute__((always_inline)) void mix(long rounds)
{
    uint64_t state = sink;
    for (long i = 0; i < rounds * SLOW; i++)
        state = (state ^ state >> 29) * 6364136223846793005U + 1;
    sink = state;
}

KEPT void parse(void)
{
    mix(100000);
}

KEPT void checksum(double factor)
{
    mix((long)(15000 * factor));
}

KEPT void render(void)
{
    mix(80000);
}

KEPT void handle_request(double factor)
{
    parse();
    checksum(factor);
    render();
    WORK();
}

KEPT void open_session(unsigned *seed)
{
    void **session = &sessions[rand_r(seed) % SESSIONS];
    free(*session);
    *session = malloc(1 + rand_r(seed) % 20000);
}

KEPT void remember(void)
{
    leaked = malloc(200);
    WORK();
}

static void serve(const char *incident, double length_s, double from_s, double until_s)
{
    long start_us = clock_us(CLOCK_MONOTONIC);
    unsigned seed = (unsigned)getpid();
    for (int i = 0; i < 10 * SESSIONS; i++)
        open_session(&seed);
    for (double now_s; (now_s = (double)(clock_us(CLOCK_MONOTONIC) - start_us) / 1e6) < length_s;) {
        const char *now = now_s >= from_s && now_s < until_s ? incident : "";
        handle_request(strcmp(now, "spike") == 0  ? 1500 / (until_s - from_s)
                       : strcmp(now, "ramp") == 0 ? 1 + 9 * (now_s - from_s) / (until_s - from_s)
                                                  : 1);
        open_session(&seed);
        if (strcmp(now, "leak") == 0)
            remember();
        usleep(rand_r(&seed) % 12000);
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 3 || argc == 5);
    if (argc == 5)
        serve(argv[1], strtod(argv[2], NULL), strtod(argv[3], NULL), strtod(argv[4], NULL));
    for (long left = argc == 3 ? strtol(argv[2], NULL, 10) : 0; left > 0; left--)
        handle_request(1);
    return 0;
}
