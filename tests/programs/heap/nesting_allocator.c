/* An allocator whose functions call one another through the loader's table, and end in mmap. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    HEADER_BYTES = 4096
};

static size_t *size_of(void *block)
{
    return (size_t *)((char *)block - HEADER_BYTES);
}

void *memalign(size_t alignment, size_t size)
{
    char *start = mmap(NULL, HEADER_BYTES + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (alignment > HEADER_BYTES || start == MAP_FAILED)
        abort();
    *size_of(start + HEADER_BYTES) = size;
    return start + HEADER_BYTES;
}

void free_sized(void *block, size_t size);

void free_sized(void *block, size_t size)
{
    munmap(size_of(block), HEADER_BYTES + size);
}

void free(void *block)
{
    if (block)
        free_sized(block, *size_of(block));
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return memalign(alignment, size);
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
    *block = aligned_alloc(alignment, size);
    return 0;
}

void *malloc(size_t size)
{
    return memalign(16, size);
}

void *calloc(size_t count, size_t size)
{
    return malloc(count * size);
}

void *realloc(void *block, size_t size)
{
    void *moved = malloc(size);
    if (block)
        memcpy(moved, block, size < *size_of(block) ? size : *size_of(block));
    free(block);
    return moved;
}
