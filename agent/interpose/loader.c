/* Follows the dynamic loader: the agent's own load, and that of each later library. A wrapper of dlopen would
 * not do, since dlopen searches the run path of whoever calls it. But before its constructors, a library's
 * start-up code calls gprof's hook if there is one. */
#include <link.h>
#include <sys/auxv.h>

#include "control/agent.h"
#include "control/recording.h"
#include "control/requests.h"
#include "interpose/interpose.h"
#include "record/exceptions.h"
#include "record/recorder.h"
#include "threads/chores.h"

static atomic_bool is_constructed;

/* Such as Go without cgo, which puts its own data where the agent's thread-local variables should be. */
static bool program_bypasses_libc(void)
{
    for (const Elf64_Dyn *entry = getauxval(AT_BASE) ? _r_debug.r_map->l_ld : NULL; entry; entry++)
        if (entry->d_tag == DT_NEEDED || entry->d_tag == DT_NULL)
            return entry->d_tag == DT_NULL;
    return false;
}

__attribute__((constructor(101))) static void on_own_load(void)
{
    if (!program_bypasses_libc())
        agent_on_load(rebind_all());
}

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
    exceptions_note_library(address);
    if (LOAD_ACQUIRE(recording.is_on) && !section.was_ignored) {
        recording_note_library(address);
        requests_pin_new_code();
    }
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

/* Keeps a library's name, and its counts, apart from those of the next one at the same address. */
WRAPPER int dlclose(void *library)
{
    /* It may so far be known only as the target of a pointer. A handle is the loader's own record. */
    if (LOAD_RELAXED(recording.is_on) && shared_now() && LOAD_RELAXED(shared_now()->has_counts))
        images_find((uintptr_t)((const struct link_map *)library)->l_ld);
    int result = NEXT(dlclose)(library);
    chores_forget_unloaded();
    return result;
}
