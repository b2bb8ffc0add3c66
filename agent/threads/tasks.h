/* What /proc says of this process's threads. For the reporter, whose descriptors are its own. */
#pragma once

#include <sys/types.h>

#include "threads/host_thread.h"

struct tasks {
    int folder; /* held open, so that it still works after chroot; -1 if there is none */
};

struct tasks tasks_open(void);
void tasks_close(struct tasks *tasks);

/* How many threads there are, a main thread that has exited included, or 0. One cheap system call. */
unsigned tasks_count(const struct tasks *tasks);

void tasks_list(const struct tasks *tasks, void (*visit)(void *context, pid_t tid), void *context);

/* Leaves `name` empty if the thread has gone. */
void tasks_read_name(const struct tasks *tasks, pid_t tid, char name[THREAD_NAME_BYTES]);

bool tasks_main_has_exited(const struct tasks *tasks);

enum task_state {
    TASK_RUNNING, /* or waiting for a processor */
    TASK_ASLEEP,
    TASK_HIDDEN, /* as after setuid, which gives the file to root */
};

/* If the thread is asleep, gives those of its registers that the kernel shows. */
enum task_state tasks_read_state(const struct tasks *tasks, pid_t tid, struct registers *registers);
