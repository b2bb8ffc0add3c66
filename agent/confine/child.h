/* Fits the environment to a program that the host is about to start. One whose loader would complain about
 * the agent, or die of it, gets an LD_PRELOAD without it. A static program keeps it, for its children's sake.
 * Under seccomp filters, the program is also told what is known of them: see confine/filters.h. */
#pragma once

#include <sys/types.h>

#include "base/base.h"

struct child {
    int folder; /* With `path`, as for execveat with AT_EMPTY_PATH. */
    const char *path;
    bool searches; /* A name with no slash is looked up in PATH. */
    char *const *environment;
    int (*start)(const struct child *child, char *const environment[]);
    /* NULL, or opens the folder that the child will have moved to by then. Returns AT_FDCWD if it stays. */
    int (*open_folder)(const struct child *child);
    const pid_t *spawned; /* where a `start` that returns 0 has put the id of a new process, or NULL */
};

/* Unless it is NULL, it is told of each program that will have no recorder: with 0 before an exec, and with
 * the id after a spawn. */
extern void (*child_announce)(pid_t spawned) __attribute__((visibility("hidden")));

/* Calls child->start with that environment or an edited copy, and returns its result and errno. It is safe in
 * a signal handler and in a child of vfork, and is no cancellation point. */
int child_start(const struct child *child);

/* For system and popen, which take no environment: edits the process's own, but adds no variable. Keeps
 * errno. */
void child_prepare_shell(void);
