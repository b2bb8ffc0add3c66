/* What /proc says of this process's threads. For the reporter, whose descriptors are its own. */
#pragma once

#include <sys/types.h>

#include "unwind/machine.h"

#define THREAD_NAME_BYTES 16

/* The folder is held open, so that it can still be read after chroot. */
void tasks_open(void);
void tasks_close(void);
void tasks_after_fork(void);

/* How many threads there are, a main thread that has exited included, or 0. One cheap system call. */
unsigned tasks_count(void);

void tasks_list(void (*visit)(void *context, pid_t tid), void *context);

/* Leaves `name` empty if the thread has gone. */
void tasks_read_name(pid_t tid, char name[THREAD_NAME_BYTES]);

bool tasks_main_has_exited(void);

enum task_state {
    TASK_RUNNING, /* or waiting for a processor */
    TASK_ASLEEP,
    TASK_HIDDEN, /* as after setuid, which gives the file to root */
};

/* If the thread is asleep, gives those of its registers that the kernel shows. */
enum task_state tasks_read_state(pid_t tid, struct registers *registers);
