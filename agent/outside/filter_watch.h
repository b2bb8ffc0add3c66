/* Looks out for seccomp filters that a recorder cannot see coming, as when the host makes the system call
 * itself, and says what is lost under one. */
#pragma once

#include "observe/process.h"

/* Starts zeroed. */
struct filter_watch {
    uint64_t due_ns, cpu_ns;
    unsigned turn; /* of the thread that is looked at next */
    unsigned
        limit; /* for a recorder that has been attached, and so knows of none: the injector's count, plus 1 */
};

/* If the process has gained such a filter, tells its recorder to make no more system calls. Call it often. */
void filter_watch_work(struct filter_watch *watch, struct process *process);

/* The same at once, for a recorder that is about to be left to delete its own timers. */
void filter_watch_look_now(struct filter_watch *watch, struct process *process);

/* For a new program that has not greeted the collector. */
void filter_watch_explain_silence(const struct process *process);
