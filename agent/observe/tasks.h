/* What /proc says of a process's threads. Ids are those of the collector's namespace. */
#pragma once

#include <sys/types.h>

#include "record/shared.h"

struct tasks {
    pid_t pid;
    bool is_self;
    int folder; /* held open, so that it can still be read after chroot, and is never a later process's */
};

/* If there is no /proc, nothing can be read. */
void tasks_open(struct tasks *tasks);
void tasks_close(struct tasks *tasks);

/* How many threads there are, a main thread that has exited included, or 0. One cheap system call. */
unsigned tasks_count(const struct tasks *tasks);

void tasks_list(const struct tasks *tasks, void (*visit)(void *context, pid_t tid), void *context);

/* Reads the start of one of a thread's files, less its last byte. On failure, returns false, sets errno and
 * leaves the text empty. */
bool tasks_read(const struct tasks *tasks, pid_t tid, const char *name, char *text, size_t size);

/* Whether it is certain that this is one of the process's threads. */
bool tasks_has(const struct tasks *tasks, pid_t tid);

/* Whether it is certain that the thread no longer exists. */
bool tasks_has_gone(const struct tasks *tasks, pid_t tid);

bool tasks_main_has_exited(const struct tasks *tasks);

/* The id that a thread has in its own namespace, or 0. */
pid_t tasks_own_tid(const struct tasks *tasks, pid_t tid);

/* If neither has changed, the thread has not run. */
struct task_clock {
    uint64_t cpu_ns; /* from outside, up to a tick late while it runs */
    uint64_t turns;  /* on a processor */
};

MUST_USE bool tasks_read_clock(const struct tasks *tasks, pid_t tid, struct task_clock *clock);

/* The same, but with the turns even for the collector's own process. It takes longer there. */
MUST_USE bool tasks_read_schedule(const struct tasks *tasks, pid_t tid, struct task_clock *clock);

/* Whether the process is a child of fork that has not run another program since. */
bool tasks_is_forked(const struct tasks *tasks);

/* The part of its CPU time that was in the kernel, rounded down to a step. */
#define TASKS_SYSTEM_STEP_NS 10000000
bool tasks_read_system_ns(const struct tasks *tasks, pid_t tid, uint64_t *system_ns);

enum task_state {
    TASK_RUNNING, /* or waiting for a processor */
    TASK_ASLEEP,
    TASK_HIDDEN,    /* there is no telling */
    TASK_FORBIDDEN, /* the same, for want of a privilege, as after setuid */
};

/* If the thread is asleep, gives those of its registers that the kernel shows. */
enum task_state tasks_read_state(const struct tasks *tasks, pid_t tid, struct registers *registers);
