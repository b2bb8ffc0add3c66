/* Makes a running process load a library, and call one function of it.
 *
 * One thread is stopped with ptrace, at a place where it holds no lock of the allocator or the loader. A
 * single change of its registers sends it to the stub (stub.c), which does the work and then puts the thread
 * back by itself. So the process runs on at whatever step the tracer ends. docs/internals/attach.md has the
 * reasons. */
#pragma once

#include <sys/types.h>

#include "outside/attach/outcome.h"

#define INJECT_NAME_BYTES 64
#define INJECT_ARGUMENT_BYTES 256

/* What the library exports. It runs with signals blocked and the loader's lock held, on a stack of 256 KiB,
 * and may change errno. It must not sleep, take a lock that the host's code may hold, or call a cancellation
 * point.
 *
 * To send the caller anything, it makes a socketpair, and writes to the first socket. */
typedef long injected_function(const void *arguments);

struct injection {
    pid_t pid;
    bool needs_first_thread;
    int library;      /* the file, which is copied into the host's memory */
    const char *name; /* of the library. A host that has one of this name uses it again. */
    const char *function;
    const void *arguments;
    size_t argument_bytes;
    const int *calls; /* the system calls that the library makes, now or later, on any thread */
    size_t call_count;
    int timer_signal; /* or 0. One from the library's timers is dropped, or it would end the host's call. */
    const char *unwanted_symbol; /* or NULL. A host that defines it is taken to have the agent already. */
    uint64_t patience_ns;        /* for a thread to come to a place where it can be borrowed */
};

/* The tracer is a child that lives for this call alone, and finishes even if the caller is killed. It raises
 * no SIGCHLD. */
void inject(const struct injection *injection, struct outcome *out);
