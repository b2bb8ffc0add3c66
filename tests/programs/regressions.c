/* usage: regressions MILLISECONDS REQUESTS_PER_SECOND. With -DREGRESSED, `checksum` is slower, `look_up` is
 * called twice as often, and batches are larger. */
#include <emberline.h>
#include <stdint.h>

#include "program.h"

#ifndef REGRESSED
#define REGRESSED 0
#endif

static volatile uint64_t sink;

static inline __attribute__((always_inline, no_instrument_function)) void mix(long rounds)
{
    uint64_t state = sink;
    for (long i = 0; i < rounds; i++)
        state = (state ^ state >> 29) * 6364136223846793005U + 1;
    sink = state;
}

KEPT void parse(void)
{
    mix(60000);
}

KEPT void checksum(void)
{
    mix(REGRESSED ? 90000 : 30000);
}

KEPT void look_up(void)
{
    mix(25000);
}

KEPT void render(unsigned *seed)
{
    EMBER_VALUE("batch_size", rand_r(seed) % 10 < (REGRESSED ? 7 : 2) ? 512 : 1 + rand_r(seed) % 16);
    EMBER_TEXT("format", rand_r(seed) % 3 ? "json" : "html");
    for (int i = 0; i < (REGRESSED ? 4 : 2); i++)
        look_up();
    mix(20000);
}

KEPT void handle_request(unsigned *seed)
{
    parse();
    checksum();
    render(seed);
    WORK();
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    long now_us = clock_us(CLOCK_MONOTONIC), end_us = now_us + 1000 * strtol(argv[1], NULL, 10);
    long mean_gap_us = 1000000 / strtol(argv[2], NULL, 10);
    /* At random times, so that requests keep no step with the kernel's tick. */
    for (unsigned seed = (unsigned)now_us; now_us < end_us; now_us += rand_r(&seed) % (2 * mean_gap_us)) {
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){now_us / 1000000, now_us % 1000000 * 1000}, NULL);
        handle_request(&seed);
    }
    return 0;
}
