/* The command's process. To whoever started the launcher, the launcher stands for it: it passes signals
 * on, and stops and ends as the command does. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>

#include "run/collector.h"
#include "run/group_signals.h"

struct child {
    pid_t pid;
    int status;      /* As waitpid gives it, once the command has ended. */
    uint64_t cpu_ns; /* Likewise, with the descendants that it has waited for, and orphans that have ended. */

    pid_t collector;
    bool owns_orphans; /* Any child that this process has not started descends from the command. */

    struct group_signals group_signals;
    bool asked_to_stop; /* A signal such as SIGTSTP has come, and no SIGCONT since. */
    int stopped_by;     /* The signal that holds the command stopped, or 0. */
};

/* Becomes the command. If that fails it says why, and exits with 126 or 127 as a shell would. */
_Noreturn void child_exec(char **command);

/* The same for a file that has been found. One that the kernel cannot run is not handed to sh. */
_Noreturn void child_exec_file(const char *path, char **command);

/* Starts the command with this process's descriptors, signal dispositions and mask, and exits as child_exec
 * does if that fails. Returns false, with errno, if there can be no second process.
 *
 * No other thread may be running. On success every signal is blocked, here and in threads to come, and
 * this process has let go of the command's pipes, sockets and terminals, stderr aside. */
bool child_start(struct child *child, char **command, const struct collector *collector);

/* The id of the run that the command begins. */
uint32_t child_run(void);

uint64_t child_cpu_ns(const struct rusage *usage);

/* Returns when the command has ended. */
void child_supervise(struct child *child);

/* Ends this process in the same way, whatever its other threads are doing. */
_Noreturn void child_imitate_end(const struct child *child);
