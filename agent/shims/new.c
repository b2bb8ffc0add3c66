/* C++'s operators new and delete. jemalloc's and tcmalloc's never call malloc, and the usual ones would hide
 * their callers. Every form takes up to two more words, which are passed on unread. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shims/heap.h"

typedef void *operator_new(size_t size, uintptr_t second, uintptr_t third);
typedef void operator_delete(void *block, uintptr_t second, uintptr_t third);

#define NEW_FORMS(X, name)                                                                                   \
    X(name, false)                                                                                           \
    X(name##RKSt9nothrow_t, false) X(name##St11align_val_t, true) X(name##St11align_val_tRKSt9nothrow_t, true)
#define DELETE_FORMS(X, name)                                                                                \
    X(name)                                                                                                  \
    X(name##m)                                                                                               \
    X(name##RKSt9nothrow_t)                                                                                  \
    X(name##St11align_val_t) X(name##mSt11align_val_t) X(name##St11align_val_tRKSt9nothrow_t)
#define NEWS(X) NEW_FORMS(X, _Znwm) NEW_FORMS(X, _Znam)
#define DELETES(X) DELETE_FORMS(X, _ZdlPv) DELETE_FORMS(X, _ZdaPv)

#define X(name, ...) static operator_new own##name;
NEWS(X)
#undef X
#define X(name) static operator_delete own##name;
DELETES(X)
#undef X

static struct {
#define X(name, ...) void *_Atomic name; /* NOLINT(bugprone-macro-parentheses): a member's name. */
    NEWS(X)
    DELETES(X)
#undef X
    atomic_bool is_known;
} next;

/* A C program has no operators, and each C++ plug-in that it loads may bring its own. Ours would take their
 * place with nothing to pass the call on to. The loader passes over a symbol whose value is 0. */
static void withdraw(void *own)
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

static void *find_or_withdraw(const char *name, void *own)
{
    void *found = dlsym(RTLD_NEXT, name);
    if (!found)
        withdraw(own);
    return found;
}

/* All at once, so that what one form allocates another can free. */
__attribute__((constructor, noinline)) static void find_next(void)
{
    if (ACQUIRE(next.is_known))
        return;
    int error = errno;
    /* A failed look-up allocates its message. */
    heap_skip = SKIP_ALL;
#define X(name, ...) POKE(next.name, find_or_withdraw(#name, own##name));
    NEWS(X)
    DELETES(X)
#undef X
    dlerror();
    heap_skip = SKIP_NONE;
    errno = error;
    PUBLISH(next.is_known, true);
}

#define NEXT(name) (LIKELY(ACQUIRE(next.is_known)) ? PEEK(next.name) : (find_next(), PEEK(next.name)))

struct request {
    const char *name;
    size_t size;
    uintptr_t second, third;
    bool is_aligned;
};

/* For a plug-in that was loaded before this library's constructor ran. Only the C++ library can run the new
 * handler, or throw. */
static NOINLINE void *allocate_alone(struct request request)
{
    void *block = request.is_aligned ? memalign(request.second, request.size) : malloc(request.size);
    if (block)
        return block;
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY);
    operator_new *allocate = library ? dlsym(library, request.name) : NULL;
    if (!allocate)
        abort();
    return allocate(request.size, request.second, request.third);
}

static ALWAYS_INLINE void *pass_on(operator_new *allocate, struct request request)
{
    return LIKELY(allocate) ? allocate(request.size, request.second, request.third) : allocate_alone(request);
}

static ALWAYS_INLINE void *allocate_for(uintptr_t return_address, operator_new *allocate,
                                        struct request request)
{
    /* One form may call another. */
    if (heap_skip)
        return pass_on(allocate, request);
    bool is_kept = ember_heap_note_(return_address, SITE_NEW, request.size);
    heap_skip = SKIP_ONE;
    void *block = pass_on(allocate, request);
    heap_skip = SKIP_NONE;
    if (UNLIKELY(is_kept))
        ember_heap_keep_(return_address, block, request.size);
    return block;
}

#define X(name, is_aligned)                                                                                  \
    INTERPOSED operator_new name __attribute__((alias("own" #name)));                                        \
    static void *own##name(size_t size, uintptr_t second, uintptr_t third)                                   \
    {                                                                                                        \
        return allocate_for(RETURN_ADDRESS(), NEXT(name),                                                    \
                            (struct request){#name, size, second, third, is_aligned});                       \
    }
NEWS(X)
#undef X

#define X(name)                                                                                              \
    INTERPOSED operator_delete name __attribute__((alias("own" #name)));                                     \
    static void own##name(void *block, uintptr_t second, uintptr_t third)                                    \
    {                                                                                                        \
        operator_delete *release = NEXT(name);                                                               \
        heap_forget(block);                                                                                  \
        return LIKELY(release) ? release(block, second, third) : free(block);                                \
    }
DELETES(X)
#undef X
