#include <sys/mman.h>

#include "blocks.h"

void consume(void *block);
void *leak(void);

__attribute__((constructor)) static void leak_while_loading(void)
{
    used(calloc(1, MIB));
}

void consume(void *block)
{
    free(block);
}

void *leak(void)
{
    free(used(malloc(MIB)));
    used(mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    return used(malloc(2 * MIB));
}
