/* Learns of each library as it is loaded. A wrapper of dlopen could not, since dlopen searches the run path
 * of whoever calls it. But before its constructors, a library's start-up code calls gprof's hook if there is
 * one. */
#include "elf/files.h"
#include "interpose/next.h"
#include "interpose/rebind.h"
#include "record/this_thread.h"
#include "threads/registry.h"

static atomic_bool is_constructed;

__attribute__((constructor(102))) static void note_construction(void)
{
    STORE_RELAXED(is_constructed, true);
}

static NOINLINE void on_load(uintptr_t address)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct critical_section section = critical_section_begin();
    rebind_library(address);
    if (LOAD_ACQUIRE(registry.is_recording) && !section.was_ignored)
        files_keep_new(address);
    critical_section_end(&section);
    pthread_setcancelstate(cancel_state, NULL);
}

void __gmon_start__(void);

/* The libraries that start before the agent call it too, a sanitizer's runtime among them. */
WRAPPER __attribute__((no_sanitize("address", "thread"))) void __gmon_start__(void)
{
    if (LOAD_RELAXED(is_constructed))
        on_load((uintptr_t)__builtin_return_address(0));
}
