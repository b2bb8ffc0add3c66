/* What /proc says of the machine's processes. */
#pragma once

#include <sys/types.h>

#include "base/table.h"
#include "record/shared.h"

struct process_status {
    pid_t parent;
    bool has_ended; /* and is waiting for its parent */
    char name[THREAD_NAME_BYTES];
    uint64_t start_ns; /* by clock_now_ns, to a hundredth of a second */
    /* Addresses in its program, and at the top of its stack; or 0 if it is not ours to know. */
    uintptr_t code_start, stack_end;
};

/* Returns false if there is no such process. */
MUST_USE bool processes_read_status(pid_t pid, struct process_status *status);

/* The id that was last given to a process or thread. While it stays the same, there is no new one. */
pid_t processes_newest(void);

/* Visits the processes whose ids were given after `older`, up to `newer`, in that order. Each id costs one
 * cheap system call, where a listing of /proc would go through every thread on the machine. */
void processes_each_between(pid_t older, pid_t newer, void (*visit)(void *context, pid_t pid), void *context);

struct process_parent {
    uint64_t pid;
    pid_t parent;
};

/* Adds a struct process_parent for every living process. */
void processes_list_parents(struct table *parents);

/* Whose recorder a process has, as far as its mappings and threads show. */
enum agent_sign {
    SIGN_NONE,
    SIGN_OURS,    /* or that of the process that it was forked from */
    SIGN_ANOTHER, /* another collector's, or one that reports for itself */
};

enum agent_sign processes_find_agent(pid_t pid, const char *secret);
