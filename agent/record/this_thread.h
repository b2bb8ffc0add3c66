/* What the hooks know of the calling thread. */
#pragma once

#include "record/labels.h"

struct host_thread;
struct recorder;

/* Kept this small so that initial-exec TLS, which never allocates, still fits under dlopen. */
struct thread_locals {
    struct recorder *active;        /* NULL sends every hook to its slow path */
    struct host_thread *registered; /* from when the thread joins the roster until it has gone */
    uintptr_t last_target_hook;     /* where clang's hook for indirect calls was last called from */
    label_set labels;
    uint32_t attach_delay; /* hooks to go before asking again for a recorder that was refused */
    bool is_ignored;       /* the agent is the one running */
};

extern _Thread_local struct thread_locals this_thread
    __attribute__((tls_model("initial-exec"), visibility("hidden")));

/* Between critical_section_begin and critical_section_end no signal handler runs on this thread, and its
 * hooks do nothing: a host may have instrumented its own mmap. errno comes out as it went in. Hushes nest.
 * Each costs two system calls, so they are for the rare steps that cannot be made re-entrant. */
struct critical_section {
    uint64_t signal_mask;
    struct recorder *active; /* becomes this_thread.active at the end */
    bool was_ignored;
    int error;
};

struct critical_section critical_section_begin(void);
void critical_section_end(const struct critical_section *section);
