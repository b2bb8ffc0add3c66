/* C++'s operators new and delete. jemalloc's and tcmalloc's never call malloc, and the usual ones would hide
 * their callers. Every form takes up to two more words, which are passed on unread. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "shims/heap.h"

typedef void *operator_new(size_t size, uintptr_t second, uintptr_t third);
typedef void operator_delete(void *block, uintptr_t second, uintptr_t third);

#define NEW_FORMS(X, name)                                                                                   \
    X(name, false)                                                                                           \
    X(name##RKSt9nothrow_t, false) X(name##St11align_val_t, true)                                            \
        X(name##St11align_val_tRKSt9nothrow_t, true)
#define DELETE_FORMS(X, name)                                                                                \
    X(name)                                                                                                  \
    X(name##m) X(name##RKSt9nothrow_t) X(name##St11align_val_t) X(name##mSt11align_val_t)                    \
        X(name##St11align_val_tRKSt9nothrow_t)
#define NEWS(X) NEW_FORMS(X, _Znwm) NEW_FORMS(X, _Znam)
#define DELETES(X) DELETE_FORMS(X, _ZdlPv) DELETE_FORMS(X, _ZdaPv)

/* NULL where there is none, as in a C program that is yet to load a C++ plug-in. */
static struct {
#define X(name, ...) void *_Atomic name; /* NOLINT(bugprone-macro-parentheses): a member's name. */
    NEWS(X)
    DELETES(X)
#undef X
        atomic_bool is_known;
} next;

/* All at once, so that what one form allocates another can free. */
__attribute__((constructor, noinline)) static void find_next(void)
{
    if (ACQUIRE(next.is_known))
        return;
    int error = errno;
    /* A failed look-up allocates its message, which is not the program's doing. */
    heap_is_in_new = true;
    bool has_any = dlsym(RTLD_NEXT, "_Znwm");
#define X(name, ...) POKE(next.name, has_any ? dlsym(RTLD_NEXT, #name) : NULL);
    NEWS(X)
    DELETES(X)
#undef X
        dlerror();
    heap_is_in_new = false;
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

/* Only the C++ library can run the new handler, or throw. */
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
    if (heap_is_in_new)
        return pass_on(allocate, request);
    bool is_kept = ember_heap_note_(return_address, SITE_NEW, request.size);
    heap_is_in_new = true;
    void *block = pass_on(allocate, request);
    heap_is_in_new = false;
    if (UNLIKELY(is_kept))
        ember_heap_keep_(return_address, block, request.size);
    return block;
}

#define X(name, is_aligned)                                                                                  \
    INTERPOSED operator_new name;                                                                            \
    void *name(size_t size, uintptr_t second, uintptr_t third)                                               \
    {                                                                                                        \
        return allocate_for(RETURN_ADDRESS(), NEXT(name),                                                    \
                            (struct request){#name, size, second, third, is_aligned});                       \
    }
NEWS(X)
#undef X

#define X(name)                                                                                              \
    INTERPOSED operator_delete name;                                                                         \
    void name(void *block, uintptr_t second, uintptr_t third)                                                \
    {                                                                                                        \
        operator_delete *release = NEXT(name);                                                               \
        heap_forget(block);                                                                                  \
        return LIKELY(release) ? release(block, second, third) : free(block);                                \
    }
DELETES(X)
#undef X
