/* The code that a borrowed thread runs, and the block on its stack that tells it what to do.
 *
 * The stub is copied into the host, so it refers to nothing outside its own section. Its bytes are the same
 * for every loan, and it keeps no state but in the block. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <ucontext.h>

#include "outside/attach/inject.h"

#define STUB_ALIGNMENT 64
#define STUB_LOADER_LOCKS 3

/* Addresses in the host. */
struct stub_imports {
    int *(*errno_location)(void);
    ptrdiff_t errno_to_dlerror; /* from errno to the thread's pointer to its message for dlerror */
    void *(*dlopen)(const char *path, int flags);
    void *(*dlsym)(void *library, const char *name);
    char *(*dlerror)(void);
    int (*lock_until)(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *deadline);
    int (*unlock)(pthread_mutex_t *mutex);
    pthread_mutex_t *loader_locks; /* the one for dlopen, and then those for the list of files and for TLS */
};

/* What becomes of the system call that the thread was stopped in. */
enum restart {
    RESTART_NONE,           /* nothing: there is none, or it is made whatever happens */
    RESTART_IF_ASKED,       /* a handler ends it with EINTR, unless that has SA_RESTART */
    RESTART_UNLESS_HANDLED, /* any handler does */
    RESTART_FROM_BLOCK, /* the same, but it goes on by restart_syscall, from a deadline that the kernel has */
};

enum stub_end {
    STUB_NO_MEMORY,
    STUB_LOADER_BUSY,
    STUB_NOT_LOADED,
    STUB_CALLED,
};

struct stub_report {
    enum stub_end end;
    long result;
    char error[160]; /* the loader's */
};

/* What rt_sigreturn reads. */
struct signal_frame {
#ifdef __aarch64__
    siginfo_t unread;
#endif
    ucontext_t context;
};

struct stub_block {
    struct stub_imports imports;
    char path[INJECT_NAME_BYTES], function[INJECT_NAME_BYTES];
    _Alignas(16) uint8_t arguments[INJECT_ARGUMENT_BYTES];
    uint64_t held_signals, timer_signals;
    enum restart restart;

    /* The stub's to write. It asks for `pending_signals` once the report is whole. */
    struct stub_report report;
    uint64_t pending_signals;

    /* The thread as it is to go on: about to make its call again, if it was in one. */
    _Alignas(16) struct signal_frame frame;
};

#pragma GCC visibility push(hidden)
extern const uint8_t __start_emberline_stub[], __stop_emberline_stub[];

/* Where the thread starts, with its stack pointer below the block. */
_Noreturn void stub_main(struct stub_block *block);
#pragma GCC visibility pop

static inline size_t stub_bytes(void)
{
    return (size_t)(__stop_emberline_stub - __start_emberline_stub);
}
