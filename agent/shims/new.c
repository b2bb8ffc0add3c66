/* C++'s operators new and delete. jemalloc's and tcmalloc's never call malloc, and the usual ones would hide
 * their callers. */
#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shims/heap.h"

static atomic_bool are_found;

/* A C program has no operators, and each C++ plug-in that it loads may bring its own. Ours would take their
 * place with nothing to pass the call on to. The loader passes over a symbol whose value is 0. */
static void hide_symbol(void *own)
{
    Dl_info info;
    Elf64_Sym *symbol = NULL;
    if (!dladdr1(own, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
        return;
    void *page = (void *)((uintptr_t)&symbol->st_value & ~((uintptr_t)getpagesize() - 1));
    /* The link keeps code off this page. */
    if (mprotect(page, 1, PROT_READ | PROT_WRITE) == 0) {
        symbol->st_value = 0;
        mprotect(page, 1, PROT_READ);
    }
}

/* All at once, so that what one form allocates another can free. */
void heap_find_operators(void)
{
    if (LOAD_ACQUIRE(are_found))
        return;
    /* A failed look-up allocates its message. */
    uintptr_t outer_call = heap_outer_call;
    heap_outer_call = THIS_CALL();
    EACH_INTERPOSER (each) {
        if (each->lookup != LOOKUP_OPERATOR)
            continue;
        STORE_RELAXED(each->next, dlsym(RTLD_NEXT, each->name));
        if (!LOAD_RELAXED(each->next))
            hide_symbol(each->own);
    }
    dlerror();
    heap_outer_call = outer_call;
    STORE_RELEASE(are_found, true);
}

/* For a plug-in that was loaded before this library's constructor ran. Only the C++ library can run the new
 * handler, or throw. */
static NOINLINE word allocate_alone(word size, word second, word third, const char *name, bool is_aligned)
{
    void *block = is_aligned ? memalign(second, size) : malloc(size);
    if (block)
        return (word)block;
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY);
    any_function *allocate = library ? dlsym(library, name) : NULL;
    if (!allocate)
        abort();
    return allocate(size, second, third, 0, 0, 0);
}

#define NEW(symbol, is_aligned)                                                                              \
    INTERPOSER(symbol, .name = #symbol, .lookup = LOOKUP_OPERATOR);                                          \
    static word own_##symbol(WORDS)                                                                          \
    {                                                                                                        \
        any_function *next = heap_next(&interposer_##symbol);                                                \
        if (UNLIKELY(!next))                                                                                 \
            return allocate_alone(a, b, c, #symbol, is_aligned);                                             \
        if (heap_ignores_call())                                                                             \
            return next(a, b, c, d, e, f);                                                                   \
        return ember_heap_allocated_(heap_pass_on(next, a, b, c, d, e, f), a, CALLER_PC(), SITE_NEW);        \
    }                                                                                                        \
    EXPORT(symbol)

#define DELETE(symbol) FREE(symbol, symbol, LOOKUP_OPERATOR) EXPORT(symbol)

#define OPERATORS(new, delete)                                                                               \
    NEW(new, false);                                                                                         \
    NEW(new##RKSt9nothrow_t, false);                                                                         \
    NEW(new##St11align_val_t, true);                                                                         \
    NEW(new##St11align_val_tRKSt9nothrow_t, true);                                                           \
    DELETE(delete);                                                                                          \
    DELETE(delete##m);                                                                                       \
    DELETE(delete##RKSt9nothrow_t);                                                                          \
    DELETE(delete##St11align_val_t);                                                                         \
    DELETE(delete##mSt11align_val_t);                                                                        \
    DELETE(delete##St11align_val_tRKSt9nothrow_t)

OPERATORS(_Znwm, _ZdlPv);
OPERATORS(_Znam, _ZdaPv);
