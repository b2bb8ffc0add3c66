/* For nesting_allocator.c. Each function allocates 1 MiB. */
#include "blocks.h"

void free_sized(void *block, size_t size);

KEPT void by_malloc(void)
{
    used(malloc(MIB));
}

KEPT void by_calloc(void)
{
    used(calloc(1024, 1024));
}

KEPT void by_realloc(void)
{
    used(realloc(used(NULL), MIB));
}

KEPT void by_posix_memalign(void)
{
    void *block;
    CHECK(posix_memalign(&block, 64, MIB) == 0);
    used(block);
}

KEPT void freed_by_size(void)
{
    free_sized(used(malloc(MIB)), MIB);
}

int main(void)
{
    by_malloc();
    by_calloc();
    by_realloc();
    by_posix_memalign();
    freed_by_size();
    return 0;
}
