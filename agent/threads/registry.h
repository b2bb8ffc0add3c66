/* The list of the host's threads: how each gets a host_thread and a recorder, and when those are freed.
 *
 * A thread joins as it is created or with its first hook. The reporter discovers any others, and they claim
 * their entry with their first sample. An entry stays usable for as long as its thread exists, since hooks
 * may run after every destructor; the reporter then frees it. */
#pragma once

#include "threads/host_thread.h"

#define AGENT_THREADS 2

/* What a source does for each thread. Any may be NULL. All but `remove` must be signal-safe. */
struct thread_callbacks {
    /* The thread is to be recorded, or no longer. Either may come from any thread, and more than once. */
    void (*start)(struct host_thread *thread);
    void (*stop)(struct host_thread *thread);
    /* The calling thread is answering this mask of enum recorder_request, in a critical section. */
    void (*refresh)(struct recorder *recorder, unsigned requests);
    /* In a child, for the thread that forked, before its `start`. */
    void (*after_fork)(struct host_thread *thread);
    /* On the reporter, once the thread has gone and been harvested. Not for the parent's threads. */
    void (*remove)(struct host_thread *thread);
};

struct thread_registry {
    struct host_thread *_Atomic first; /* newest first; changed under the lock; only the reporter unlinks */
    atomic_bool needs_sweep;           /* there are threads or tries to free; wakes the reporter */
    atomic_bool has_new_threads;       /* wakes it too */
    atomic_bool has_exited_threads;    /* too few, so far, to wake it for */
    pid_t agent_tids[AGENT_THREADS];   /* 0 while no reporter runs */
    const struct thread_callbacks *callbacks[MAX_SOURCES]; /* set before recording first starts */
};

extern struct thread_registry registry __attribute__((visibility("hidden")));

#define REGISTRY_EACH(thread)                                                                                \
    for (struct host_thread * (thread) = LOAD_ACQUIRE(registry.first); (thread);                             \
         (thread) = LOAD_ACQUIRE((thread)->next))

/* Loops over the recorders; `thread` is in scope too. */
#define REGISTRY_EACH_RECORDER(its_recorder)                                                                 \
    REGISTRY_EACH (thread)                                                                                   \
        for (struct recorder * (its_recorder) = LOAD_ACQUIRE(thread->recorder); (its_recorder);              \
             (its_recorder) = NULL)

/* Before recording is first switched on, and as early as can be, while low thread keys are free. */
void registry_init(void);

/* False in a child of vfork, which borrows its parent's thread, and in one of _Fork or clone. */
bool registry_is_this_process(void);

/* Starts or stops every thread's hooks and sources. Call it while no other thread can unlink. */
void registry_set_recording(bool is_recording);

/* Registers the calling thread, if need be, and returns its entry or NULL. A thread that has just been
 * created passes an entry that was made for it, and gives it up. Call it in a critical section. */
struct host_thread *registry_join(struct host_thread *spare);

/* Registers the threads that /proc lists and that have not joined. Reporter only. */
void registry_discover(void);

/* For a thread that the reporter has discovered, from its signal handler. */
void registry_claim(struct host_thread *thread);

/* A thread other than the reporter holds this, in a critical section, while it reads the list. The reporter
 * takes it, between making something unreachable and freeing it, to wait for such readers. */
void registry_lock(void);
void registry_unlock(void);

/* Whether the thread no longer exists. */
bool registry_has_gone(const struct host_thread *thread);

/* For a thread that has gone without running its destructors: marks it as exited, as of these times. */
void registry_mark_exited(struct host_thread *thread, uint64_t cpu_ns, uint64_t wall_ns);

/* Takes a thread that has gone off the list, and later frees it. `link` pointed to it when it was found. */
void registry_unlink(struct host_thread *_Atomic *link, struct host_thread *thread);
void registry_release(struct host_thread *thread);

/* After dlclose: keeps whatever is loaded next from being counted on the nodes of what has gone. */
void registry_forget_unloaded(void);

/* In a child of fork: disowns the parent's threads and counts, and keeps this thread's path. */
void registry_after_fork(bool is_recording);
