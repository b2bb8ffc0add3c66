/* One of the host's threads, as the recorder knows it. This part is private to the process. */
#pragma once

#include <signal.h>
#include <sys/queue.h>

#include "record/sampler.h"

enum {
    THREAD_SOURCE_BYTES = 24,
};

struct host_thread {
    LIST_ENTRY(host_thread) link; /* in the registry */
    pid_t tid;
    atomic_bool is_claimed;       /* its thread knows of it */
    struct shared_thread *shared; /* NULL while the process has no shared memory */
    struct recorder *recorder;    /* from the thread's first hook */
    struct recorder *released;    /* that one, once its shared memory has gone */
    struct sampler sampler;

    size_t stack_bytes;         /* of its own stack, or 0 if that is not known */
    stack_t signal_stack;       /* the agent's, if it has one */
    stack_t hosts_signal_stack; /* as the host set it, while the agent's replaces it */

    /* If the wrapper has created it: what it runs, and what brief_threads_draw has said of that. */
    void *(*routine)(void *);
    void *argument;
    unsigned stands_for;

    struct inherited_calls calls; /* from the time that it forks until the child has a recorder */

    /* Opaque here: see sources/source.h. It starts zeroed, in a child of fork too. */
    _Alignas(void *) uint8_t source_state[THREAD_SOURCE_BYTES];
};

/* Makes one that has no thread yet. Returns NULL if there is no memory. Signal-safe. */
struct host_thread *host_thread_create(void);

/* With its recorder and signal stack, which its thread must have finished with. Accepts NULL. */
void host_thread_destroy(struct host_thread *thread);

/* What a child of fork has taken over of the memory budget, with the thread that forked. */
size_t host_thread_inherited_bytes(const struct host_thread *thread);

static inline struct sampled_thread host_thread_to_sample(struct host_thread *thread)
{
    return (struct sampled_thread){&thread->sampler, thread->shared, thread->recorder};
}
