/* One of the host's threads, as the agent knows it. */
#pragma once

#include <signal.h>

#include "record/sampler.h"
#include "threads/tasks.h"

enum {
    MAX_SOURCES = 8,
    SOURCE_STATE_BYTES = 16,
    /* A thread is on its signal stack for a kilobyte or so. The rest is for those of the host's
     * handlers that ask for one, and would otherwise have run on the thread's own stack. */
    SIGNAL_STACK_BYTES = 256 << 10,
};

struct host_thread {
    struct host_thread *_Atomic next; /* in the registry */
    pid_t tid;
    atomic_bool is_claimed;            /* its thread knows of it */
    struct recorder *_Atomic recorder; /* from the thread's first hook */
    _Atomic label_set labels;

    stack_t hosts_signal_stack; /* as the host set it, while the agent's replaces it */

    /* What a thread that is being created is to run. */
    void *(*routine)(void *);
    void *argument;
    size_t stack_bytes;

    /* Written by the owner as its thread ends, before has_exited. */
    char last_name[THREAD_NAME_BYTES];
    uint64_t last_cpu_ns, last_wall_ns;
    atomic_bool has_exited;

    /* Only the reporter uses these. */
    void *profile;                /* opaque here: its samples since the last harvest */
    char name[THREAD_NAME_BYTES]; /* as last read */
    uint64_t named_at_cpu_ns;     /* its CPU clock then, or 0 to have the name read again */
    uint64_t reported_cpu_ns, reported_wall_ns;
    bool is_inherited; /* its thread stayed behind in the parent process */

    /* Opaque here. It starts zeroed, in a child of fork too. A source that needs more keeps a pointer. */
    _Alignas(void *) uint8_t source_state[MAX_SOURCES][SOURCE_STATE_BYTES];
    struct sampler sampler;
};

/* Makes one that has no thread yet. Returns NULL if there is no memory. Call it in a critical section. */
struct host_thread *host_thread_create(void);

/* Says that some thread has been refused memory. */
void host_thread_warn_of_memory(void);

/* With its recorder. Its thread must have gone. Accepts NULL. */
void host_thread_destroy(struct host_thread *thread);

/* Counts a thread's time from now. */
void host_thread_begin(struct host_thread *thread, pid_t tid, uint64_t cpu_ns);

/* The thread's CPU clock, as it last stood if the thread has exited; 0 if it has gone unnoticed. */
uint64_t host_thread_cpu_ns(const struct host_thread *thread);

/* The thread's name now, or its last. That of an idle thread is not read again until it has run. */
void host_thread_read_name(struct host_thread *thread, bool is_idle, char name[THREAD_NAME_BYTES]);

/* Given the calling thread's signal stack, returns whether to set it to what `*stack` now says. The agent's
 * is used where the thread has none, since its own stack may be small or nearly full. It also replaces any
 * smaller one of the host's, which may have no room for a sample in the middle of a handler, or have been
 * freed by a host that expects no signal but a crash. */
bool host_thread_offer_signal_stack(struct host_thread *thread, stack_t *stack);

/* Makes that offer to the calling thread, and acts on it. Call it in a critical section. */
void host_thread_take_signal_stack(struct host_thread *thread);

/* Turns the kernel's account of the calling thread's signal stack into what the host expects. */
void host_thread_hide_signal_stack(const struct host_thread *thread, stack_t *stack);
