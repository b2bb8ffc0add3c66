/* The list of the host's threads: how each gets a host_thread and a recorder, and when those are freed.
 *
 * A thread joins as it is created or with its first hook, and leaves in a destructor. The collector discovers
 * any others and asks for them to be adopted; they claim their entry with their first sample. A hook that
 * runs after the destructor joins again. */
#pragma once

#include "base/lock.h"
#include "threads/host_thread.h"

#define MAX_SOURCES 4

/* What a source does for each thread. Any may be NULL. All must be signal-safe. */
struct thread_callbacks {
    /* The thread is to be recorded, or no longer. From any thread, under the lock, and more than once. */
    void (*start)(struct host_thread *thread);
    void (*stop)(struct host_thread *thread);
    /* The calling thread is answering its requests, in a critical section. */
    void (*refresh)(struct recorder *recorder);
};

struct thread_registry {
    struct lock lock; /* of the list and its entries; take it only in a critical section */
    LIST_HEAD(, host_thread) threads;

    /* The rest is set before recording first starts. */
    const struct thread_callbacks *callbacks[MAX_SOURCES];
    /* Sees to it that the process has shared memory, if it can, and returns that. A caller that has nothing
     * to record but samples says so. In a critical section, with the lock free. */
    struct shared *(*open_shared)(bool is_only_sampling);
    /* A thread has taken a sample, and is still in its signal handler. The trace may be NULL. */
    void (*after_sample)(const struct trace *trace);
};

extern struct thread_registry registry __attribute__((visibility("hidden")));

/* Holds the lock, in a critical section, until the enclosing block is left. */
#define REGISTRY_LOCKED(section)                                                                             \
    CRITICAL_SECTION(section);                                                                               \
    struct lock *section##_lock __attribute__((cleanup(registry_unlock), unused)) =                          \
        (lock_acquire(&registry.lock), &registry.lock)

static inline void registry_unlock(struct lock **lock)
{
    lock_release(*lock);
}

#define REGISTRY_EACH(thread)                                                                                \
    for (struct host_thread * (thread) = LIST_FIRST(&registry.threads); (thread);                            \
         (thread) = LIST_NEXT(thread, link))

/* Before recording is first switched on, and as early as can be, while low thread keys are free. */
void registry_init(void);

/* Registers the calling thread, if need be, and returns its entry or NULL. A thread that has just been
 * created passes an entry that was made for it, and gives it up. Call it in a critical section. */
struct host_thread *registry_join(struct host_thread *spare);

/* For a thread that has been adopted, from its signal handler. Returns false if the entry is not its own. */
bool registry_claim(struct host_thread *thread);

/* The rest is for a holder of the lock. */

/* Starts or stops every thread's hooks and sources. */
void registry_set_recording(bool is_recording);

/* Registers another thread, if need be, and starts its sources. */
void registry_adopt(pid_t tid);

/* Shows the threads so far in new shared memory. */
void registry_share(struct shared *shared);

bool registry_has_begun_hook(void);

/* Forgets the shared memory, which is about to go. Recording is off, and no hook has begun. A thread
 * is shown in the next shared memory when it is adopted again. */
void registry_leave_shared(void);

/* Frees the entries of threads that have gone without running their destructors. */
void registry_forget_gone(void);

/* Asks something of every recorder. */
void registry_request(enum recorder_request request);

/* Writes down every thread's CPU clock, for a collector that cannot read it once the process has ended. */
void registry_note_clocks(void);

/* Around a fork, with no lock. The last runs in the child, before it has shared memory of its own: it disowns
 * the parent's threads, and keeps this thread's path if the first has run. It returns whether this thread's
 * hooks may go on calling through this_thread.active. */
void registry_before_fork(void);
void registry_after_fork(void);
MUST_USE bool registry_leave_parent(void);
