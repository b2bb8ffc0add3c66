/* A fixed set of threads that take jobs in order. GLib's pool cannot size its threads' stacks. */
#pragma once

#include <stddef.h>

struct workers;

/* A stack size of 0 is the system's default. The niceness is added to the process's. */
struct workers *workers_create(const char *name, size_t count, size_t stack_bytes, int niceness,
                               void (*run)(void *job));

/* Any thread. */
void workers_submit(struct workers *workers, void *job);

/* Ahead of those that are queued. */
void workers_submit_first(struct workers *workers, void *job);

/* Runs the jobs that are queued, first. */
void workers_destroy(struct workers *workers);
