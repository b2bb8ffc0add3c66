/* usage: slow_encoding works|stalls exit|exec. Makes the agent's encoding outlast its patience. */
#include <dlfcn.h>
#include <unistd.h>

#include "program.h"

static int stalls, delays;

size_t ZSTD_compressStream(void *context, void *out, void *in);

/* The agent calls it for each field of an upload. A stall uses CPU time, as one on tcmalloc's locks does. */
__attribute__((no_instrument_function)) size_t ZSTD_compressStream(void *context, void *out, void *in)
{
    for (int waits = 0; stalls && waits < 30000; waits++)
        usleep(1000);
    if (delays++ < 21)
        usleep(100000);
    return ((size_t(*)(void *, void *, void *))dlsym(RTLD_NEXT, "ZSTD_compressStream"))(context, out, in);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    stalls = strcmp(argv[1], "stalls") == 0;
    if (strcmp(argv[2], "exec") == 0)
        execle("/bin/true", "true", NULL, (char *[]){NULL});
    return 0;
}
