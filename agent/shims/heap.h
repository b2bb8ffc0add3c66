/* libemberline-heap.so comes before the program's allocator, whichever that is, and passes each call on. */
#pragma once

#include "sources/heap/shim_api.h"

#define HIDDEN __attribute__((visibility("hidden")))
#define INTERPOSED __attribute__((visibility("default")))

/* Every function that the shim interposes takes up to six integers or pointers, and returns one or none.
 * So one type does for all, and the words that a function does not have are passed on unread. */
typedef uintptr_t word;
#define WORDS word a, word b, word c, word d, word e, word f
typedef word any_function(WORDS);

enum lookup {
    /* The first definition after the shim, under a name that the shim exports too. */
    LOOKUP_EXPORTED,
    LOOKUP_OPERATOR, /* The same, but there may be none. */
    /* The same for a name that it does not, if an allocator defines it. Programs ask whether `sdallocx`
     * exists to learn which allocator they have, so it must exist only if it would without us. */
    LOOKUP_NEXT,
    LOOKUP_NOT_LIBC, /* The same, unless it is the C library's, which calls malloc. */
    LOOKUP_LIBC,     /* The C library's, which RTLD_DEEPBIND reaches even when another comes before it. */
};

/* A function of the shim, and the one definition to which it passes its calls. */
struct interposer {
    any_function *_Atomic next; /* NULL until it is looked up, and if there is none */
    any_function *own;
    const char *name;
    enum lookup lookup;
    bool is_allocators; /* Whichever library defines it is an allocator. */
};

/* Declares the function own_ID, and lists it as interposer_ID. */
#define INTERPOSER(id, ...)                                                                                  \
    static any_function own_##id;                                                                            \
    static struct interposer interposer_##id                                                                 \
        __attribute__((used, section("interposers"), aligned(8))) = {.own = own_##id, __VA_ARGS__}

/* Under an assembler name, since the C library's headers give the real one another type. */
#define EXPORT(name)                                                                                         \
    INTERPOSED any_function exported_##name __asm__(#name) __attribute__((alias("own_" #name)))

extern struct interposer __start_interposers[] HIDDEN, __stop_interposers[] HIDDEN;
#define EACH_INTERPOSER(each)                                                                                \
    for (struct interposer * (each) = __start_interposers; (each) < __stop_interposers; (each)++)

/* For a call that comes before the constructor. Returns `next`, and keeps errno. */
any_function *heap_find_next(struct interposer *interposer);

static ALWAYS_INLINE any_function *heap_next(struct interposer *interposer)
{
    any_function *next = LOAD_RELAXED(interposer->next);
    return LIKELY(next) ? next : heap_find_next(interposer);
}

/* Where on the stack the call is that this thread is passing on, or 0. Whatever the allocator calls meanwhile
 * is part of that call, and is not recorded. A flag would stay set after a longjmp out of the allocator; this
 * is put right by the next call from no deeper down. */
extern _Thread_local uintptr_t heap_outer_call __attribute__((tls_model("initial-exec"))) HIDDEN;

#define THIS_CALL() ((uintptr_t)__builtin_dwarf_cfa())

extern size_t __sanitizer_get_allocated_size(const void *block) __attribute__((weak, visibility("default")));

/* A sanitizer's allocator judges leaks by its callers, so it must not see a frame of ours. */
static ALWAYS_INLINE bool heap_is_a_sanitizers(void)
{
    return UNLIKELY(__sanitizer_get_allocated_size != NULL);
}

/* Whether to pass this call on by a jump, and record nothing. */
static ALWAYS_INLINE bool heap_ignores_call(void)
{
    return UNLIKELY(THIS_CALL() < heap_outer_call) || heap_is_a_sanitizers();
}

/* Passes on any other call. If the allocator throws, the unwinder runs heap_personality for this
 * frame. A cleanup would do the same, but would bring libgcc_s into every host. */
static ALWAYS_INLINE word heap_pass_on(any_function *next, WORDS)
{
    __asm__ volatile(".cfi_personality 0x1b, heap_personality"); /* as a 32-bit offset */
    heap_outer_call = THIS_CALL();
    word result = next(a, b, c, d, e, f);
    heap_outer_call = 0;
    return result;
}

static ALWAYS_INLINE bool heap_may_be_sampled(word block)
{
    return UNLIKELY(LOAD_RELAXED(ember_heap_filter_[heap_filter_index(block)]));
}

/* Before a block is freed, since another thread may be given it at once. Returns its sample id, or 0. */
static ALWAYS_INLINE uint64_t heap_forget(word block)
{
    return heap_may_be_sampled(block) ? ember_heap_forget_(block) : 0;
}

word heap_free_slowly(word block, word b, word c, struct interposer *interposer);

/* A function that frees its first argument, and has up to two more. It ends in a jump to the allocator. */
#define FREE(id, symbol, where, ...)                                                                         \
    INTERPOSER(id, .name = #symbol, .lookup = (where));                                                      \
    static word own_##id(WORDS)                                                                              \
    {                                                                                                        \
        any_function *next = LOAD_RELAXED(interposer_##id.next);                                             \
        if (UNLIKELY(!next) || heap_may_be_sampled(a))                                                       \
            return heap_free_slowly(a, b, c, &interposer_##id);                                              \
        return next(a, b, c, d, e, f);                                                                       \
    }

/* Looks up the operators, and hides those that the program lacks, unless that has been done. */
void heap_find_operators(void);

/* Whether an address is in a library that defines one of the allocator's functions. The C library is left
 * out: its own mappings never come here, so a call that returns to it is a callback's tail call. */
bool heap_is_in_allocator(uintptr_t address);

/* Makes every name for an interposer's `next` lead to the interposer: in the symbol table that defines it,
 * for look-ups to come, and in the loaded libraries that are bound to it already. An interposer passes its
 * calls to the very definition that it replaces, so no call changes its allocator. Once, with all of them
 * looked up. Returns false if the system refuses some of the writes. */
bool redirect_to_interposers(void);
