/* libemberline-copies.a: what the linker's --wrap puts between a program and memcpy and its kin. */
#include "record/hooks.h"

/* Not hidden: ld would then refuse to link with any library whose own use of memcpy has no version. */
/* NOLINTBEGIN(bugprone-macro-parentheses): neither a type nor a list of parameters can be parenthesised. */
#define WRAP(result, name, kind, parameters, arguments)                                                      \
    result __real_##name parameters;                                                                         \
    __attribute__((visibility("protected"))) result __wrap_##name parameters;                                \
    result __wrap_##name parameters                                                                          \
    {                                                                                                        \
        ember_size_(CALLER_PC(), kind, size);                                                                \
        return __real_##name arguments;                                                                      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

typedef void *block;

WRAP(block, memcpy, SITE_MEMCPY, (block to, block from, size_t size), (to, from, size))
WRAP(block, memmove, SITE_MEMMOVE, (block to, block from, size_t size), (to, from, size))
WRAP(block, memset, SITE_MEMSET, (block to, int byte, size_t size), (to, byte, size))
WRAP(int, memcmp, SITE_MEMCMP, (block one, block other, size_t size), (one, other, size))

/* What clang makes of a memcmp that is only compared with 0, and _FORTIFY_SOURCE of the others. */
WRAP(int, bcmp, SITE_MEMCMP, (block one, block other, size_t size), (one, other, size))
WRAP(block, __memcpy_chk, SITE_MEMCPY, (block to, block from, size_t size, size_t room),
     (to, from, size, room))
WRAP(block, __memmove_chk, SITE_MEMMOVE, (block to, block from, size_t size, size_t room),
     (to, from, size, room))
WRAP(block, __memset_chk, SITE_MEMSET, (block to, int byte, size_t size, size_t room), (to, byte, size, room))
