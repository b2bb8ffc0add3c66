/* What this folder's files share: the functions of the C library that the agent wraps, and the definition
 * that each wrapper hides. packaging/exports.map lists the wrappers too. */
#pragma once

#include <dlfcn.h>
#include <grp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <threads.h>
#include <unistd.h>

#include "base/base.h"

/* Weak, so that a host with its own still links. */
#define WRAPPER __attribute__((visibility("default"), weak))

/* clang-format off */
#define WRAPPED(X)                                                                                           \
    X(fork) X(daemon) X(_exit) X(execve) X(execvpe) X(fexecve) X(execveat)                                   \
    X(pthread_create) X(thrd_create) X(sigaltstack) X(dlclose) X(unshare) X(setns) X(chroot)                                \
    X(setuid) X(seteuid) X(setreuid) X(setresuid) X(setgid) X(setegid) X(setregid) X(setresgid)              \
    X(sigaction) X(signal) X(sysv_signal) X(sigset)                                                          \
    X(setgroups) X(initgroups) X(close_range) X(posix_spawn) X(posix_spawnp) X(system) X(popen)                           \
    X(prctl) X(syscall) X(clone) X(_Fork) X(mlockall) X(_dl_find_object)
/* clang-format on */

enum wrapped {
#define X(name) WRAPPED_##name,
    WRAPPED(X)
#undef X
    WRAPPED_COUNT
};

/* Signal-safe once the agent's constructors have run. */
void *next_definition(enum wrapped function);

#define NEXT(name) ((__typeof__(name) *)next_definition(WRAPPED_##name))

/* The wrappers of _exit and exec, under names that lead to the agent even where the C library comes first. */
_Noreturn void wrapped_exit(int status);
int wrapped_execve(const char *path, char *const arguments[], char *const environment[]);
int wrapped_execv(const char *path, char *const arguments[]);
int wrapped_execvp(const char *name, char *const arguments[]);

/* The same for the two through which a program installs a seccomp filter. */
int wrapped_prctl(int option, long a, long b, long c, long d);
long wrapped_syscall(long number, long a, long b, long c, long d, long e, long f);

/* Rebinds every loaded file: see rebind.c. Once, first. Returns whether another file now depends on the
 * agent's. */
bool rebind_all(void);

/* Rebinds the library that holds `address`, which the calling thread is loading. */
void rebind_library(uintptr_t address);
