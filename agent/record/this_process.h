/* How the recorder reaches this process's shared memory. All of this is lock-free and signal-safe.
 *
 * _Fork and a bare clone run no fork handlers, and their child must not write to its parent's memory. So
 * every way there leads through a page that the kernel wipes in any child. */
#pragma once

#include "record/shared.h"

struct this_process {
    struct shared *_Atomic shared;   /* NULL until there is some */
    _Atomic pid_t pid;               /* 0 in a child that has yet to disown its parent's state */
    uint64_t start_cpu_ns, start_ns; /* from which it has yet to be reported, until there is shared memory */
};

extern struct this_process *this_process __attribute__((visibility("hidden")));

/* Where the recorder takes its memory from. Use the first only while there is shared memory. */
extern struct pool shared_pool __attribute__((visibility("hidden")));
extern struct pool private_pool __attribute__((visibility("hidden")));
extern struct pool wiped_pool __attribute__((visibility("hidden")));

static ALWAYS_INLINE struct shared *shared_now(void)
{
    return LOAD_ACQUIRE(this_process->shared);
}

/* Once, first. Returns false if there is no memory. */
MUST_USE bool this_process_init(void);

/* False in a child of vfork, which borrows its parent's memory, and until this_process_leave_parent. */
bool this_process_is_current(void);

/* In a child: gives up the parent's shared memory. If a hook is in the middle of using that, `keeps_copy`
 * leaves it something harmless to finish on. */
void this_process_leave_parent(bool keeps_copy);

/* Makes the shared memory, in a file of `file_bytes` or, with -1, in private. Returns NULL if there is no
 * memory. One thread at a time. */
struct shared *shared_create(int file, uint64_t file_bytes, const struct settings *settings);

/* No thread may be using it, or start to. */
void shared_destroy(void);

/* Returns false if there is no memory. */
MUST_USE bool shared_set_settings(struct shared *shared, const struct settings *settings);

void shared_count_loss(enum loss loss, uint64_t weight);

/* Sets one of its flags, leaving the cache line clean if that is done already. */
#define SHARED_RAISE(flag)                                                                                   \
    do {                                                                                                     \
        struct shared *raised = shared_now();                                                                \
        if (raised && !LOAD_RELAXED(raised->flag))                                                           \
            STORE_RELEASE(raised->flag, true);                                                               \
    } while (0)
