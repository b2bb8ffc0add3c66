/* A process as /proc and process_vm_readv show it, without stopping it. All that it holds is untrusted. */
#pragma once

#include <sys/types.h>

#include "base/memory_reader.h"

struct target {
    struct foreign_memory memory;
    pid_t pid;
    int folder; /* /proc/PID, which never comes to mean another process */

    /* Set by target_refresh. */
    pid_t witness; /* a living thread, through which memory is read: the first may have exited */
    struct span *spans;
    size_t span_count, span_capacity;
};

/* A mapping. */
struct span {
    uint64_t end, start;
    int protection;
    bool is_main_stack;
};

/* The text of a thread's "status" file. */
struct status {
    char text[8 * KIB];
};

/* These two set errno if they fail. */
MUST_USE bool target_open(struct target *target, pid_t pid);
MUST_USE bool target_refresh(struct target *target);
void target_close(struct target *target);

/* Visits each thread, the first one last, until `visit` returns false. */
void target_each_thread(const struct target *target, bool (*visit)(void *context, pid_t tid), void *context);

/* Opens or reads /proc/PID/task/TID/NAME. A text is terminated, and must fit. Each returns -1 and sets errno.
 */
int target_open_file(const struct target *target, pid_t tid, const char *name, int flags);
ssize_t target_read_file(const struct target *target, pid_t tid, const char *name, void *to, size_t size);

MUST_USE bool target_status(const struct target *target, pid_t tid, struct status *out);

/* What follows "NAME:" and its tab, or "". */
const char *status_text(const struct status *status, const char *name);
uint64_t status_number(const struct status *status, const char *name, int base);

MUST_USE bool target_read(const struct target *target, uintptr_t address, void *to, size_t bytes);

/* Whether that text, of under 256 bytes, is at `address`. */
bool target_has_text(const struct target *target, uintptr_t address, const char *text);

/* As of the last refresh. NULL if nothing was mapped there. */
const struct span *target_span_at(const struct target *target, uintptr_t address);

/* Opens, for writing too, what a thread has as `descriptor`, if it is a memfd. Returns -1 otherwise. */
int target_open_memfd(const struct target *target, pid_t tid, int descriptor);

/* A duplicate of a thread's descriptor, with the rights that the host has to it; or -1. */
int target_share_descriptor(const struct target *target, pid_t tid, int descriptor);
