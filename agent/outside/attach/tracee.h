/* One thread under ptrace. If the tracer ends at any moment, the kernel lets the thread go, and gives it the
 * signal that it was stopped with. The caller blocks SIGCHLD, and leaves it at its default action. */
#pragma once

#include <signal.h>
#include <sys/types.h>
#include <sys/uio.h>

#include "base/base.h"

/* In a set of signals as the kernel has it. */
#define SIGNAL_BIT(signal) ((uint64_t)1 << ((signal)-1))
#define SIGNAL_FOR_SETUID (__SIGRTMIN + 1) /* glibc's own, which the recorder's timers use too */

enum stop {
    STOP_INTERRUPT, /* as it was asked to */
    STOP_CALL,      /* at the entry or exit of a system call */
    STOP_SIGNAL,    /* it is about to take a signal */
    STOP_GROUP,     /* the process has been stopped, as by SIGSTOP */
    STOP_GONE,
    STOP_LATE, /* it has not stopped by the deadline, and only the tracer's end lets it go */
};

struct tracee {
    pid_t tid;
    int signal; /* to pass on */
};

/* Asks the thread to stop. Sets errno if it fails. */
MUST_USE bool tracee_seize(struct tracee *tracee, pid_t tid);

/* The same for one that is traced already. */
MUST_USE bool tracee_interrupt(const struct tracee *tracee);

enum stop tracee_wait(struct tracee *tracee, uint64_t deadline_ns);

/* Lets it run to its next stop, which is at the latest at a system call. */
enum stop tracee_step(struct tracee *tracee, uint64_t deadline_ns);

/* A process that has been stopped stays so. */
void tracee_release(struct tracee *tracee);

/* Register sets, by their NT_ numbers. The first returns the set's size, or 0. */
size_t tracee_get(const struct tracee *tracee, int set, void *to, size_t bytes);
bool tracee_set(const struct tracee *tracee, int set, const void *from, size_t bytes);

/* Changes even code, in a private copy of its page. The address and the size are multiples of a word. */
MUST_USE bool tracee_write_code(const struct tracee *tracee, uintptr_t address, const void *from,
                                size_t bytes);

MUST_USE bool tracee_write(const struct tracee *tracee, uintptr_t address, const void *from, size_t bytes);
