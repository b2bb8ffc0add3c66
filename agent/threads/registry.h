/* The host's threads: how each becomes a member and gets a recorder, and what becomes of those.
 *
 * A thread joins as it is created or with its first hook. The reporter enlists any others, and they
 * claim their member with their first sample. A member stays usable for as long as its thread
 * exists, since hooks may run after every destructor; the reporter then frees it. */
#pragma once

#include "base/config.h"
#include "base/event.h"
#include "threads/host_thread.h"

struct thread_registry {
    struct host_thread *_Atomic first; /* newest first; changed under the lock; only the reporter unlinks */
    enum mode mode;                    /* set before recording first starts */
    atomic_bool is_recording;
    atomic_bool records_targets; /* see record/targets.h */
    atomic_bool is_instrumented; /* some function's hook has run */
    atomic_bool has_counts;      /* some hook has, in this process */
    /* `chores` is posted when any of the next three is set. */
    atomic_bool needs_sweep; /* there are members or tries to free */
    atomic_bool has_new_threads;
    atomic_bool has_long_queue;     /* of some thread's samples */
    atomic_bool has_exited_threads; /* some members have exited; too few, so far, to wake the reporter for */
    struct event wakeup;
    /* What threads could find no place for. */
    _Atomic uint64_t unplaced_calls, lost_timings, lost_values;
};

extern struct thread_registry registry __attribute__((visibility("hidden")));

#define REGISTRY_EACH(thread)                                                                                \
    for (struct host_thread * (thread) = LOAD_ACQUIRE(registry.first); (thread);                             \
         (thread) = LOAD_ACQUIRE((thread)->next))

/* The members that have a recorder, by that; `member` is in scope too. */
#define REGISTRY_EACH_RECORDER(its_recorder)                                                                 \
    REGISTRY_EACH (thread)                                                                                   \
        for (struct recorder * (its_recorder) = LOAD_ACQUIRE(thread->recorder); (its_recorder);              \
             (its_recorder) = NULL)

/* Before recording is first switched on, and as early as can be, while low thread keys are free. */
void registry_init(void);

/* False in a child of vfork, which borrows its parent's thread, and in one of _Fork or clone. */
bool registry_is_this_process(void);

/* Starts or stops every member's timer and hooks. Call it while no other thread can unlink. */
void registry_set_recording(bool is_recording);

/* Makes the calling thread a member, if it is not, and returns that or NULL. A thread that has just
 * been created passes a member that was made for it, and gives it up. Call it hushed. */
struct host_thread *registry_join(struct host_thread *spare);

/* Makes a member for a thread that had none when `first` headed the roster. The reporter's. */
void registry_add_found(pid_t tid, const struct host_thread *first);

/* For a thread that has been enlisted, from its signal handler. */
void registry_claim(struct host_thread *thread);

/* For a hook that found no active recorder. Returns NULL if this thread is not to record now; if
 * that is for want of memory, adds `weight` to `*losses`. */
struct recorder *registry_attach(_Atomic uint64_t *losses, uint64_t weight);

/* Answers the requests to the calling thread's recorder, from a hook that interrupted no other.
 * Returns false if recording is off, and the recorder now idle. */
bool registry_answer_requests(struct recorder *recorder);

/* A thread other than the reporter holds this, hushed, while it looks at members. The reporter takes
 * it, between making something unreachable and freeing it, to wait for such looks to end. */
void registry_lock(void);
void registry_unlock(void);

/* Whether the member's thread no longer exists. */
bool registry_has_gone(const struct host_thread *thread);

/* Takes a member whose thread has gone off the list, for the caller to destroy. `link` is the
 * place that pointed to it when it was found. */
void registry_unlink(struct host_thread *_Atomic *link, struct host_thread *thread);

/* After dlclose: keeps whatever is loaded next from being counted on the nodes of what has gone. */
void registry_forget_unloaded(void);

/* In a child of fork: disowns the parent's threads and counts, and keeps this thread's path. */
void registry_after_fork(bool is_recording);
