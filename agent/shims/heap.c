/* Finding the allocator, and starting up. */
#include "shims/heap.h"

#include <gnu/lib-names.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

#include "elf/dynamic.h"

#define MAX_ALLOCATORS 8

_Thread_local uintptr_t heap_outer_call __attribute__((tls_model("initial-exec")));

static struct {
    uintptr_t start, end;
} allocators[MAX_ALLOCATORS];
static atomic_uint allocator_count;

HIDDEN _Unwind_Reason_Code heap_personality(int version, _Unwind_Action actions);

_Unwind_Reason_Code heap_personality(int version, _Unwind_Action actions)
{
    (void)version;
    if (actions & _UA_CLEANUP_PHASE)
        heap_outer_call = 0;
    return _URC_CONTINUE_UNWIND;
}

/* All at once. A dlsym that succeeds allocates nothing, but may free the message of one that has failed. */
__attribute__((cold)) any_function *heap_find_next(struct interposer *interposer)
{
    KEEP_ERRNO;
    EACH_INTERPOSER (each)
        if (each->lookup == LOOKUP_EXPORTED && !LOAD_RELAXED(each->next))
            STORE_RELAXED(each->next, dlsym(RTLD_NEXT, each->name));
    if (interposer->lookup == LOOKUP_OPERATOR)
        heap_find_operators();
    return LOAD_RELAXED(interposer->next);
}

word heap_free_slowly(word block, word b, word c, struct interposer *interposer)
{
    any_function *next = heap_next(interposer);
    heap_forget(block);
    if (next)
        return next(block, b, c, 0, 0, 0);
    /* An operator delete that a plug-in bound to before its symbol could be hidden. */
    free((void *)block);
    return 0;
}

bool heap_is_in_allocator(uintptr_t address)
{
    for (unsigned i = 0, count = LOAD_ACQUIRE(allocator_count); i < count; i++)
        if (address >= allocators[i].start && address < allocators[i].end)
            return true;
    return false;
}

static void note_allocator(any_function *function)
{
    struct dl_find_object library;
    unsigned count = LOAD_RELAXED(allocator_count);
    if (count == MAX_ALLOCATORS || heap_is_in_allocator((uintptr_t)function) ||
        _dl_find_object(function, &library) != 0)
        return;
    allocators[count].start = (uintptr_t)library.dlfo_map_start;
    allocators[count].end = (uintptr_t)library.dlfo_map_end;
    STORE_RELEASE(allocator_count, count + 1);
}

/* Any library may have a tc_new or a vfree, with other arguments and another meaning. */
static bool belongs_to_an_allocator(any_function *function)
{
    static const char *const signs[] = {"malloc", "mallctl", "tc_version", "mi_version"};
    for (size_t i = 0; function && i < ARRAY_LEN(signs); i++)
        if (link_map_at((uintptr_t)dlsym(RTLD_NEXT, signs[i])) == link_map_at((uintptr_t)function))
            return true;
    return false;
}

static any_function *look_up(const struct interposer *interposer, void *libc)
{
    if (interposer->lookup == LOOKUP_LIBC)
        return dlsym(libc, interposer->name);
    any_function *next = dlsym(RTLD_NEXT, interposer->name);
    if (next == dlsym(libc, interposer->name))
        return interposer->lookup == LOOKUP_NOT_LIBC ? NULL : next;
    return belongs_to_an_allocator(next) ? next : NULL;
}

static void find_all(void)
{
    void *libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
    /* Files are compared, not symbols: before glibc 2.36, RTLD_NEXT also finds ones that libc has retired. */
    const struct link_map *libc_file = link_map_at((uintptr_t)dlsym(libc, "malloc"));
    EACH_INTERPOSER (each) {
        if (each->lookup > LOOKUP_OPERATOR)
            STORE_RELAXED(each->next, look_up(each, libc));
        any_function *next = LOAD_RELAXED(each->next);
        if (each->is_allocators && next && link_map_at((uintptr_t)next) != libc_file)
            note_allocator(next);
    }
    dlerror();
}

/* Through the loader's table, as the program's own calls go. */
static bool malloc_comes_here(void)
{
    void *(*volatile allocate)(size_t) = malloc;
    void (*volatile release)(void *) = free;
    struct interposer *own = __start_interposers;
    while (own->lookup != LOOKUP_EXPORTED || strcmp(own->name, "malloc") != 0)
        own++;
    STORE_RELAXED(own->next, NULL);
    release(allocate(1));
    return LOAD_RELAXED(own->next);
}

__attribute__((constructor)) static void begin(void)
{
    KEEP_ERRNO;
    /* What the loader allocates for us is not the program's. */
    heap_outer_call = THIS_CALL();
    heap_find_operators();
    bool is_first = !heap_is_a_sanitizers() && malloc_comes_here();
    if (is_first)
        find_all();
    ember_heap_begin_(is_first, is_first && redirect_to_interposers());
    heap_outer_call = 0;
}
