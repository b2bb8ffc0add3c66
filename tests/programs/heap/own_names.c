/* Calls an allocator by its own names. In all, `freed` allocates 5 MiB and `kept` 3 MiB, of which 2 stay. */
#include <dlfcn.h>

#include "blocks.h"

#define WEAK __attribute__((weak))
WEAK void *mallocx(size_t size, int flags), *rallocx(void *block, size_t size, int flags);
WEAK size_t xallocx(void *block, size_t size, size_t extra, int flags);
WEAK void sdallocx(void *block, size_t size, int flags);
WEAK void *tc_malloc(size_t size), *tc_realloc(void *block, size_t size), *tc_newarray(size_t size);
WEAK void tc_free_sized(void *block, size_t size), tc_deletearray(void *block);
WEAK void *mi_zalloc(size_t size), *mi_reallocn(void *block, size_t count, size_t size), *mi_heap_new(void);
WEAK void *mi_heap_malloc_aligned(void *heap, size_t size, size_t alignment);
WEAK void mi_free_size(void *block, size_t size), mi_heap_destroy(void *heap);

static void free_by_name(const char *name, void *block)
{
    ((void (*)(void *, int))dlsym(RTLD_DEFAULT, name))(block, 0);
}

KEPT void freed(void)
{
    if (mallocx) {
        sdallocx(malloc(MIB), MIB, 0);
        void *block = mallocx(2 * MIB, 0);
        CHECK(xallocx(block, MIB, 0, 0) == MIB);
        free(block);
        free_by_name("dallocx", malloc(MIB));
    } else if (tc_malloc) {
        tc_free_sized(malloc(MIB), MIB);
        tc_deletearray(tc_newarray(3 * MIB));
        free_by_name("tc_free", malloc(MIB));
    } else {
        mi_free_size(malloc(MIB), MIB);
        void *heap = mi_heap_new();
        for (int i = 0; i < 3; i++)
            used(mi_heap_malloc_aligned(heap, MIB, MIB / 2));
        mi_heap_destroy(heap);
        free_by_name("mi_free", malloc(MIB));
    }
    WORK();
}

KEPT void kept(void)
{
    if (mallocx)
        used(rallocx(mallocx(MIB, 0), 2 * MIB, 0));
    else if (tc_malloc)
        used(tc_realloc(tc_malloc(MIB), 2 * MIB));
    else
        used(mi_reallocn(mi_zalloc(MIB), 2, MIB));
}

int main(void)
{
    printf("%d\n", !!mallocx + !!tc_malloc + !!mi_zalloc + !!dlsym(RTLD_DEFAULT, "free_aligned_sized"));
    if (mallocx || tc_malloc || mi_zalloc) {
        freed();
        kept();
    }
    return 0;
}
