/* What the hooks know of the calling thread. */
#pragma once

#include "base/gate.h"
#include "record/labels.h"

struct host_thread;
struct recorder;

/* Kept this small so that initial-exec TLS, which never allocates, still fits under dlopen. */
struct thread_locals {
    struct recorder *active;        /* NULL sends every hook to its slow path */
    struct host_thread *registered; /* from when the thread joins the registry until it leaves */
    uintptr_t last_target_hook;     /* where clang's hook for indirect calls was last called from */
    label_set labels;
    uint32_t attach_delay; /* hooks to go before asking again for a recorder that was refused */
    bool is_ignored;       /* the agent is the one running */
    bool is_in_patch;      /* in a slow step of a patch's hook */
    bool is_forking;       /* from the agent's fork handler until its parent's or child's */
    bool is_ending;        /* its destructors have begun */
};

extern _Thread_local struct thread_locals this_thread
    __attribute__((tls_model("initial-exec"), visibility("hidden")));

/* In a critical section no signal handler runs on this thread, and its hooks do nothing: a host may have
 * instrumented its own mmap. It takes no lock, keeps errno, and may be nested. Each costs two system calls,
 * so they are for the rare steps that cannot be made re-entrant. */
struct critical_section {
    struct gate_pass pass;
    uint64_t signal_mask;
    bool holds_signals;      /* It cannot behind a closed gate. */
    struct recorder *active; /* becomes this_thread.active at the end */
    bool was_ignored;
    int error;
};

struct critical_section critical_section_begin(void);
void critical_section_end(const struct critical_section *section);

/* Declares one that lasts until the enclosing block is left. */
#define CRITICAL_SECTION(name)                                                                               \
    struct critical_section name __attribute__((cleanup(critical_section_end), unused)) =                    \
        critical_section_begin()
