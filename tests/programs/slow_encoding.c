/* usage: slow_encoding works|stalls exit|exec. Makes the agent's encoding outlast its patience. */
#include <dlfcn.h>
#include <unistd.h>

#include "program.h"

static int stalls, has_delayed;

size_t ZSTD_compressBound(size_t bytes);

/* The agent calls it once for each upload. */
__attribute__((no_instrument_function)) size_t ZSTD_compressBound(size_t bytes)
{
    for (long end = clock_us(CLOCK_MONOTONIC) + 2100000; !has_delayed && clock_us(CLOCK_MONOTONIC) < end;)
        usleep(stalls ? 30000000 : 1000);
    has_delayed = 1;
    return ((size_t(*)(size_t))dlsym(RTLD_NEXT, "ZSTD_compressBound"))(bytes);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    stalls = strcmp(argv[1], "stalls") == 0;
    if (strcmp(argv[2], "exec") == 0)
        execle("/bin/true", "true", NULL, (char *[]){NULL});
    return 0;
}
