/* Moves what a process's threads have recorded into its batch, while they keep running. While it has no batch
 * that is thrown away instead, which is how a pause is left out. */
#pragma once

#include "collect/batch.h"
#include "collect/wall.h"

struct harvester {
    struct process *process;
    struct wall *wall;
    uint64_t harvested_ns;
    uint64_t accounted_cpu_ns; /* how much of the process's CPU clock is in some batch, or dropped */
};

/* Takes everything from every thread, but leaves pooled time to batch_attribute_time. `is_last` says that no
 * later harvest will be kept, so what a stalled thread is still writing must be read as it stands. Returns
 * the time since the last. */
uint64_t harvest_all(struct harvester *harvester, bool is_last);

/* Takes and frees only what is finished with: threads that have ended, and retired tries. */
void harvest_finished(struct harvester *harvester);

/* Frees the threads that are left, and takes nothing. */
void harvest_release_threads(struct harvester *harvester);

/* The series of the threads that have this name. */
uint32_t harvest_series(struct batch *batch, const char *program, const char *thread);

/* Cuts the number off a pool thread's name, so that "worker-1" to "worker-64" are one series. */
void harvest_shorten_name(char *name);
