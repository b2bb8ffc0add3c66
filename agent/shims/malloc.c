/* The allocation functions of the C library, and those that jemalloc, tcmalloc and mimalloc add. */
#include <string.h>

#include "shims/heap.h"

static ALWAYS_INLINE size_t times(size_t count, size_t size)
{
    size_t all;
    return __builtin_mul_overflow(count, size, &all) ? SIZE_MAX : all;
}

static ALWAYS_INLINE word block_at(word pointer)
{
    return pointer ? *(word *)pointer : 0;
}

/* A function that allocates, in place of the block `old` if it `resizes`. That is an expression in its
 * arguments, a to f. The new block and its size may also depend on its `result`. */
#define ALLOCATOR(id, symbol, where, kind, resizes, old, new_block, new_size)                                \
    INTERPOSER(id, .name = #symbol, .lookup = (where), .is_allocators = (kind) == SITE_MALLOC);              \
    static word own_##id(WORDS)                                                                              \
    {                                                                                                        \
        uint64_t sample_id = (resizes) ? heap_forget(old) : 0;                                               \
        any_function *next = heap_next(&interposer_##id);                                                    \
        if (heap_ignores_call())                                                                             \
            return next(a, b, c, d, e, f);                                                                   \
        word result = heap_pass_on(next, a, b, c, d, e, f), block = (new_block);                             \
        size_t size = (new_size);                                                                            \
        if (UNLIKELY(sample_id) && !block && size)                                                           \
            ember_heap_recall_(sample_id);                                                                   \
        if (block == result)                                                                                 \
            return ember_heap_allocated_(block, size, CALLER_PC(), kind);                                    \
        ember_heap_allocated_(block, size, CALLER_PC(), kind);                                               \
        return result;                                                                                       \
    }

#define MALLOC(id, symbol, where, size) ALLOCATOR(id, symbol, where, SITE_MALLOC, false, 0, result, size)
#define CALLOC(id, symbol, where, size) ALLOCATOR(id, symbol, where, SITE_CALLOC, false, 0, result, size)
#define NEW(id, symbol, where, size) ALLOCATOR(id, symbol, where, SITE_NEW, false, 0, result, size)
#define ALIGNED(id, symbol, where, size)                                                                     \
    ALLOCATOR(id, symbol, where, SITE_ALIGNED_ALLOC, false, 0, result, size)
#define POSIX_MEMALIGN(id, symbol, where, size)                                                              \
    ALLOCATOR(id, symbol, where, SITE_ALIGNED_ALLOC, false, 0, (int)result ? 0 : block_at(a), size)
#define STRDUP(id, symbol, where, ...)                                                                       \
    ALLOCATOR(id, symbol, where, SITE_MALLOC, false, 0, result, result ? strlen((char *)result) + 1 : 0)
/* The last argument is a buffer, or NULL to have one allocated. */
#define REALPATH(id, symbol, where, buffer)                                                                  \
    ALLOCATOR(id, symbol, where, SITE_MALLOC, false, 0, (buffer) ? 0 : result,                               \
              result && !(buffer) ? strlen((char *)result) + 1 : 0)
#define REALLOC(id, symbol, where, old, size)                                                                \
    ALLOCATOR(id, symbol, where, SITE_REALLOC, true, old, result, size)
/* It frees the old block even if it fails. */
#define REALLOCF(id, symbol, where, old, size) REALLOC(id, symbol, where, old, result ? (size) : 0)
#define REALLOCARR(id, symbol, where, size)                                                                  \
    ALLOCATOR(id, symbol, where, SITE_REALLOC, true, block_at(a), (int)result ? 0 : block_at(a), size)
/* It resizes in place, to between b and b + c bytes if it can, and returns the block's size after that. */
#define XALLOCX(id, symbol, where, ...)                                                                      \
    ALLOCATOR(id, symbol, where, SITE_REALLOC, true, a, result >= b ? a : 0, MAX(b, MIN(result, b + c)))

#define STANDARD(shape, name, ...)                                                                           \
    shape(name, name, LOOKUP_EXPORTED, __VA_ARGS__) shape(libc_##name, name, LOOKUP_LIBC, __VA_ARGS__)       \
        EXPORT(name)
#define OPTIONAL(shape, name, ...) shape(name, name, LOOKUP_NEXT, __VA_ARGS__) _Static_assert(true, "")
#define REPLACED(shape, name, ...) shape(name, name, LOOKUP_NOT_LIBC, __VA_ARGS__) _Static_assert(true, "")

STANDARD(MALLOC, malloc, a);
STANDARD(CALLOC, calloc, times(a, b));
STANDARD(REALLOC, realloc, a, b);
STANDARD(ALIGNED, aligned_alloc, b);
STANDARD(ALIGNED, memalign, b);
STANDARD(ALIGNED, valloc, a);
STANDARD(ALIGNED, pvalloc, a);
STANDARD(POSIX_MEMALIGN, posix_memalign, c);
STANDARD(FREE, free);

REPLACED(STRDUP, strdup);
REPLACED(STRDUP, strndup);
REPLACED(REALPATH, realpath, b);
REPLACED(REALLOC, reallocarray, a, times(b, c));
OPTIONAL(REALLOCF, reallocf, a, b);
OPTIONAL(REALLOCARR, reallocarr, times(b, c));
OPTIONAL(FREE, cfree);
OPTIONAL(FREE, vfree);
OPTIONAL(FREE, free_sized);
OPTIONAL(FREE, free_aligned_sized);
/* The C library's are aliases, and need no entry. Other allocators have functions of these names. */
REPLACED(MALLOC, __libc_malloc, a);
REPLACED(CALLOC, __libc_calloc, times(a, b));
REPLACED(REALLOC, __libc_realloc, a, b);
REPLACED(ALIGNED, __libc_memalign, b);
REPLACED(FREE, __libc_free);

OPTIONAL(MALLOC, mallocx, a);
OPTIONAL(REALLOC, rallocx, a, b);
OPTIONAL(XALLOCX, xallocx);
OPTIONAL(FREE, dallocx);
OPTIONAL(FREE, sdallocx);

OPTIONAL(MALLOC, tc_malloc, a);
OPTIONAL(MALLOC, tc_malloc_skip_new_handler, a);
OPTIONAL(CALLOC, tc_calloc, times(a, b));
OPTIONAL(REALLOC, tc_realloc, a, b);
OPTIONAL(ALIGNED, tc_memalign, b);
OPTIONAL(ALIGNED, tc_valloc, a);
OPTIONAL(ALIGNED, tc_pvalloc, a);
OPTIONAL(POSIX_MEMALIGN, tc_posix_memalign, c);
OPTIONAL(FREE, tc_free);
OPTIONAL(FREE, tc_free_sized);
OPTIONAL(FREE, tc_cfree);
#define TCMALLOC_OPERATORS(new, delete)                                                                      \
    OPTIONAL(NEW, new, a);                                                                                   \
    OPTIONAL(NEW, new##_nothrow, a);                                                                         \
    OPTIONAL(NEW, new##_aligned, a);                                                                         \
    OPTIONAL(NEW, new##_aligned_nothrow, a);                                                                 \
    OPTIONAL(FREE, delete);                                                                                  \
    OPTIONAL(FREE, delete##_nothrow);                                                                        \
    OPTIONAL(FREE, delete##_sized);                                                                          \
    OPTIONAL(FREE, delete##_aligned);                                                                        \
    OPTIONAL(FREE, delete##_aligned_nothrow);                                                                \
    OPTIONAL(FREE, delete##_sized_aligned)
TCMALLOC_OPERATORS(tc_new, tc_delete);
TCMALLOC_OPERATORS(tc_newarray, tc_deletearray);

/* mimalloc has each of these with and without a heap for a first argument. */
#define MIMALLOC_ALIGNMENTS(shape, name, ...)                                                                \
    OPTIONAL(shape, name, __VA_ARGS__);                                                                      \
    OPTIONAL(shape, name##_aligned, __VA_ARGS__);                                                            \
    OPTIONAL(shape, name##_aligned_at, __VA_ARGS__)
#define MIMALLOC(prefix, first, second, third)                                                               \
    MIMALLOC_ALIGNMENTS(MALLOC, prefix##malloc, first);                                                      \
    MIMALLOC_ALIGNMENTS(CALLOC, prefix##zalloc, first);                                                      \
    MIMALLOC_ALIGNMENTS(CALLOC, prefix##calloc, times(first, second));                                       \
    MIMALLOC_ALIGNMENTS(REALLOC, prefix##realloc, first, second);                                            \
    MIMALLOC_ALIGNMENTS(REALLOC, prefix##rezalloc, first, second);                                           \
    MIMALLOC_ALIGNMENTS(REALLOC, prefix##recalloc, first, times(second, third));                             \
    OPTIONAL(MALLOC, prefix##malloc_small, first);                                                           \
    OPTIONAL(MALLOC, prefix##mallocn, times(first, second));                                                 \
    OPTIONAL(REALLOC, prefix##reallocn, first, times(second, third));                                        \
    OPTIONAL(REALLOCF, prefix##reallocf, first, second);                                                     \
    OPTIONAL(STRDUP, prefix##strdup);                                                                        \
    OPTIONAL(STRDUP, prefix##strndup);                                                                       \
    OPTIONAL(REALPATH, prefix##realpath, second)
MIMALLOC(mi_, a, b, c);
MIMALLOC(mi_heap_, b, c, d);
OPTIONAL(CALLOC, mi_zalloc_small, a);
OPTIONAL(ALIGNED, mi_aligned_alloc, b);
OPTIONAL(ALIGNED, mi_memalign, b);
OPTIONAL(ALIGNED, mi_valloc, a);
OPTIONAL(ALIGNED, mi_pvalloc, a);
OPTIONAL(POSIX_MEMALIGN, mi_posix_memalign, c);
OPTIONAL(REALLOC, mi_expand, a, b);
OPTIONAL(REALLOC, mi_reallocarray, a, times(b, c));
OPTIONAL(REALLOC, mi_aligned_recalloc, a, times(b, c));
OPTIONAL(REALLOC, mi_aligned_offset_recalloc, a, times(b, c));
OPTIONAL(REALLOCARR, mi_reallocarr, times(b, c));
OPTIONAL(NEW, mi_new, a);
OPTIONAL(NEW, mi_new_nothrow, a);
OPTIONAL(NEW, mi_new_aligned, a);
OPTIONAL(NEW, mi_new_aligned_nothrow, a);
OPTIONAL(NEW, mi_new_n, times(a, b));
OPTIONAL(NEW, mi_heap_alloc_new, b);
OPTIONAL(NEW, mi_heap_alloc_new_n, times(b, c));
OPTIONAL(REALLOC, mi_new_realloc, a, b);
OPTIONAL(REALLOC, mi_new_reallocn, a, times(b, c));
OPTIONAL(FREE, mi_free);
OPTIONAL(FREE, mi_free_size);
OPTIONAL(FREE, mi_free_aligned);
OPTIONAL(FREE, mi_free_size_aligned);
OPTIONAL(FREE, mi_cfree);

/* Destroying one of mimalloc's heaps frees all its blocks. */
INTERPOSER(mi_heap_destroy, .name = "mi_heap_destroy", .lookup = LOOKUP_NEXT);

typedef bool mimalloc_visitor(word heap, word area, word block, size_t size, void *context);
extern bool mi_heap_visit_blocks(word heap, bool every_block, mimalloc_visitor *visit, void *context)
    __attribute__((weak, visibility("default")));

static bool forget_visited(word heap, word area, word block, size_t size, void *context)
{
    (void)heap, (void)area, (void)context;
    /* An aligned block may begin further in. */
    for (word start = block; start && start < block + size; start += start & -start)
        heap_forget(start);
    return true;
}

static word own_mi_heap_destroy(WORDS)
{
    if (a && mi_heap_visit_blocks)
        mi_heap_visit_blocks(a, true, forget_visited, NULL);
    return heap_next(&interposer_mi_heap_destroy)(a, b, c, d, e, f);
}
