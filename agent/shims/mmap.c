/* The program's own anonymous mappings. Those of an allocator are left out, since its blocks are counted. */
#include <sys/mman.h>

#include "shims/heap.h"

/* An allocator also maps outside the calls that we pass on: as it frees, or on a thread of its own. */
static ALWAYS_INLINE bool is_the_allocators(void)
{
    return heap_ignores_call() || heap_is_in_allocator(CALLER_PC());
}

static enum heap_mapping kind_of(word protection)
{
    return protection & (PROT_READ | PROT_WRITE | PROT_EXEC) ? MAPPING_USABLE : MAPPING_RESERVED;
}

static ALWAYS_INLINE word map(any_function *next, word hint, word size, word protection, word flags,
                              word file, word offset)
{
    word start = heap_pass_on(next, hint, size, protection, flags, file, offset);
    if (start != (word)MAP_FAILED)
        ember_heap_mapped_(start, size, CALLER_PC(),
                           flags & MAP_ANONYMOUS ? kind_of(protection) : MAPPING_OTHER);
    return start;
}

static ALWAYS_INLINE word unmap(any_function *next, word start, word size)
{
    uint64_t stamp = ember_heap_stamp_();
    word result = heap_pass_on(next, start, size, 0, 0, 0, 0);
    if ((int)result == 0)
        ember_heap_unmapped_(start, size, CALLER_PC(), stamp);
    return result;
}

/* Like realloc, it counts as a free and an allocation. */
static ALWAYS_INLINE word remap(any_function *next, word start, word size, word new_size, word flags,
                                word wanted)
{
    uint64_t stamp = ember_heap_stamp_();
    enum heap_mapping kind = ember_heap_mapping_at_(start);
    word moved = heap_pass_on(next, start, size, new_size, flags, wanted, 0);
    if (moved == (word)MAP_FAILED)
        return moved;
    if (!(flags & MREMAP_DONTUNMAP))
        ember_heap_unmapped_(start, size, CALLER_PC(), stamp);
    ember_heap_mapped_(moved, new_size, CALLER_PC(), kind);
    return moved;
}

static ALWAYS_INLINE word protect(any_function *next, word start, word size, word protection)
{
    word result = heap_pass_on(next, start, size, protection, 0, 0, 0);
    if ((int)result == 0)
        ember_heap_protected_(start, size, CALLER_PC(), kind_of(protection));
    return result;
}

#define FOLLOWS(id, symbol, where, call)                                                                     \
    INTERPOSER(id, .name = #symbol, .lookup = (where));                                                      \
    static word own_##id(WORDS)                                                                              \
    {                                                                                                        \
        any_function *next = heap_next(&interposer_##id);                                                    \
        return is_the_allocators() ? next(a, b, c, d, e, f) : (call);                                        \
    }
#define STANDARD(name, call)                                                                                 \
    FOLLOWS(name, name, LOOKUP_EXPORTED, call) FOLLOWS(libc_##name, name, LOOKUP_LIBC, call) EXPORT(name)

STANDARD(mmap, map(next, a, b, c, d, e, f));
STANDARD(mmap64, map(next, a, b, c, d, e, f));
STANDARD(munmap, unmap(next, a, b));
STANDARD(mremap, remap(next, a, b, c, d, e));
STANDARD(mprotect, protect(next, a, b, c));
