/* Warnings on the host's stderr: one line each, and each kind only once.
 *
 * Posting and printing are separate steps because the reporter, which learns of most trouble, cannot see the
 * host's file descriptors. */
#pragma once

#include "base/event.h"

enum warning_kind {
    WARNING_SETTING,
    WARNING_NO_HOOKS,
    WARNING_PATCHES,
    WARNING_NO_PLANS,
    WARNING_NO_MATCH,
    WARNING_UNPATCHED,
    WARNING_BAD_VALUE,
    WARNING_NO_HEAP,
    WARNING_NO_CLOCK,
    WARNING_LABEL_KEY,
    WARNING_LABEL_VALUES,
    WARNING_OVERHEAD,
    WARNING_TRUNCATED,
    WARNING_THREADS,
    WARNING_FIBERS,
    WARNING_HIDDEN_STACKS,
    WARNING_NAMES,
    WARNING_DESCRIPTORS,
    WARNING_LOST_PROCESS,
    WARNING_SECCOMP,
    WARNING_NO_PERF,
    WARNING_LOST_SAMPLES,
    WARNING_KERNEL,
    WARNING_CORRUPT,
    WARNING_REFUSED,
    WARNING_BACKLOG,
    WARNING_SPOOLED,
    WARNING_SPOOL_FULL,
    WARNING_EXEC,
    WARNING_UNDELIVERED,
    WARNING_KINDS,
};

/* Posted with each warning. */
extern struct event warning_posted __attribute__((visibility("hidden")));

/* For a process with no reporter, in which whoever posts a warning can print it too. */
extern atomic_bool warning_prints_at_once __attribute__((visibility("hidden")));

/* Does nothing if this kind has been posted before. Control characters become '?'. Any thread. */
__attribute__((format(printf, 2, 3))) void warning_post(enum warning_kind kind, const char *format, ...);

/* Warnings go only to the file that stderr is at the time of this call. */
void warning_remember_stderr(void);

/* Prints what has been posted since the last call, if stderr can take it now, and returns whether
 * that was all. Any thread. */
bool warning_print(void);

/* Forgets a warning, printed or not, so that its kind can be posted again. */
void warning_reset(enum warning_kind kind);
