/* usage: locks_memory LIMIT_KIB
 * Locks all its memory under that limit, and then some more. Prints how much is locked. */
#include <sys/resource.h>

#include "host.h"

static long status_kib(const char *field)
{
    char line[256];
    long kib = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (strncmp(line, field, strlen(field)) == 0)
            kib = strtol(line + strlen(field), NULL, 10);
    fclose(status);
    return kib;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2 && status_kib("VmLck:") == 0);
    rlim_t limit_bytes = strtoul(argv[1], NULL, 10) << 10;
    CHECK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit_bytes, limit_bytes}) == 0);
    if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0)
        return errno;
    map_stack(1 << 20);
    busy();
    printf("%ld\n", status_kib("VmLck:"));
    return 0;
}
