/* Charges what a thread allocates to its budget, if it has one. These take the place of the C library's
 * functions for the whole process, and pass each call on. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/query_budget.h"

static void charge(const void *block, int sign)
{
    if (query_budget_current && block)
        query_budget_charge(query_budget_current, sign * (int64_t)malloc_usable_size((void *)block));
}

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)

/* The sanitizer has taken their place already. */
int __sanitizer_install_malloc_and_free_hooks(void (*)(const void *, size_t), void (*)(const void *));

static void on_malloc(const void *block, size_t size)
{
    (void)size;
    charge(block, 1);
}

static void on_free(const void *block)
{
    charge(block, -1);
}

__attribute__((constructor)) static void install_hooks(void)
{
    __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
}

#else

/* Libraries allocate before any constructor of ours has run. */
#define NEXT(name)                                                                                           \
    ({                                                                                                       \
        static __typeof__(name) *_Atomic next;                                                               \
        if (!next)                                                                                           \
            next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);                                              \
        atomic_load(&next);                                                                                  \
    })

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved. */
void *malloc(size_t size)
{
    void *block = NEXT(malloc)(size);
    charge(block, 1);
    return block;
}

void *calloc(size_t count, size_t size)
{
    void *block = NEXT(calloc)(count, size);
    charge(block, 1);
    return block;
}

void *realloc(void *old, size_t size)
{
    charge(old, -1);
    void *block = NEXT(realloc)(old, size);
    charge(block, 1);
    return block;
}

int posix_memalign(void **out, size_t alignment, size_t size)
{
    int result = NEXT(posix_memalign)(out, alignment, size);
    charge(result == 0 ? *out : NULL, 1);
    return result;
}

void free(void *block)
{
    charge(block, -1);
    NEXT(free)(block);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

#endif
