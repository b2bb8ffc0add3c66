/* The C library's allocation functions. Unless a block is sampled, each ends in a jump to the allocator. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "shims/heap.h"

_Thread_local uint8_t heap_skip __attribute__((tls_model("initial-exec")));

#define FUNCTIONS(X)                                                                                         \
    X(malloc) X(calloc) X(realloc) X(free) X(aligned_alloc) X(memalign) X(posix_memalign) X(valloc) X(pvalloc)

static struct {
#define X(name) __typeof__(name) *_Atomic name; /* NOLINT(bugprone-macro-parentheses): a member's name. */
    FUNCTIONS(X)
#undef X
} next;

/* At the first call, which may come before any constructor. A dlsym that succeeds allocates nothing. */
static NOINLINE void find_next(void)
{
    int error = errno;
#define X(name) POKE(next.name, dlsym(RTLD_NEXT, #name));
    FUNCTIONS(X)
#undef X
    errno = error;
}

#define NEXT(name) (LIKELY(PEEK(next.name)) ? PEEK(next.name) : (find_next(), PEEK(next.name)))

static ALWAYS_INLINE bool is_sampled(uintptr_t return_address, enum site_kind kind, size_t size)
{
    if (LIKELY(!heap_skip))
        return UNLIKELY(ember_heap_note_(return_address, kind, size));
    heap_skip &= SKIP_ALL;
    return false;
}

static void *keep(uintptr_t return_address, void *block, size_t size)
{
    ember_heap_keep_(return_address, block, size);
    return block;
}

#define ALLOCATE(kind, size, call)                                                                           \
    (is_sampled(RETURN_ADDRESS(), kind, size) ? keep(RETURN_ADDRESS(), call, size) : (call))

INTERPOSED void *malloc(size_t size)
{
    return ALLOCATE(SITE_MALLOC, size, NEXT(malloc)(size));
}

INTERPOSED void *calloc(size_t count, size_t size)
{
    size_t all;
    if (__builtin_mul_overflow(count, size, &all))
        all = SIZE_MAX;
    return ALLOCATE(SITE_CALLOC, all, NEXT(calloc)(count, size));
}

INTERPOSED void *realloc(void *block, size_t size)
{
    if (LIKELY(!heap_may_be_sampled(block)))
        return ALLOCATE(SITE_REALLOC, size, NEXT(realloc)(block, size));
    /* The old block is forgotten first, since another thread may be given it at once. */
    uint64_t ticket = ember_heap_forget_(block);
    void *moved = ALLOCATE(SITE_REALLOC, size, NEXT(realloc)(block, size));
    if (!moved && size)
        ember_heap_recall_(ticket);
    return moved;
}

INTERPOSED void *aligned_alloc(size_t alignment, size_t size)
{
    return ALLOCATE(SITE_ALIGNED_ALLOC, size, NEXT(aligned_alloc)(alignment, size));
}

INTERPOSED void *memalign(size_t alignment, size_t size)
{
    return ALLOCATE(SITE_ALIGNED_ALLOC, size, NEXT(memalign)(alignment, size));
}

INTERPOSED void *valloc(size_t size)
{
    return ALLOCATE(SITE_ALIGNED_ALLOC, size, NEXT(valloc)(size));
}

INTERPOSED void *pvalloc(size_t size)
{
    return ALLOCATE(SITE_ALIGNED_ALLOC, size, NEXT(pvalloc)(size));
}

INTERPOSED int posix_memalign(void **block, size_t alignment, size_t size)
{
    bool is_kept = is_sampled(RETURN_ADDRESS(), SITE_ALIGNED_ALLOC, size);
    int error = NEXT(posix_memalign)(block, alignment, size);
    if (is_kept && !error)
        keep(RETURN_ADDRESS(), *block, size);
    return error;
}

INTERPOSED void free(void *block)
{
    heap_forget(block);
    NEXT(free)(block);
}

__attribute__((constructor)) static void begin(void)
{
    /* Through the loader's table, as the program's own calls go. */
    void *(*volatile allocate)(size_t) = malloc;
    void (*volatile release)(void *) = free;
    heap_skip = SKIP_ONE;
    release(allocate(1));
    bool is_first = heap_skip == SKIP_NONE;
    heap_skip = SKIP_NONE;
    ember_heap_begin_(is_first);
}
