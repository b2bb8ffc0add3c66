/* Learns of each library as it is loaded. A wrapper of dlopen could not, since dlopen searches the run path
 * of whoever calls it. But before its constructors, a library's start-up code calls gprof's hook if there is
 * one. */
#include "record/binding.h"
#include "record/roster.h"
#include "record/thread.h"
#include "report/files.h"
#include "wrap/next.h"

static atomic_bool is_constructed;

__attribute__((constructor(102))) static void note_construction(void)
{
    POKE(is_constructed, true);
}

static NOINLINE void on_load(uintptr_t address)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct hush hush = hush_begin();
    binding_repair(address);
    if (ACQUIRE(roster.is_recording) && !hush.was_ignored)
        files_keep_new(address);
    hush_end(&hush);
    pthread_setcancelstate(cancel_state, NULL);
}

void __gmon_start__(void);

/* The libraries that start before the agent call it too, a sanitizer's runtime among them. */
WRAPPER __attribute__((no_sanitize("address", "thread"))) void __gmon_start__(void)
{
    if (PEEK(is_constructed))
        on_load((uintptr_t)__builtin_return_address(0));
}
