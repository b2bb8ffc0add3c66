/* The batches of processes that ended within their first interval. Each waits a moment for the next process
 * of the same program to go on with it, so that a build or a script makes a few uploads and not thousands,
 * and processes too brief for a sample share those of their like. Their spans add up, as process time does.
 */
#pragma once

#include "collect/batch.h"
#include "report/probes.h"

struct collector;

/* A batch that holds nothing that only its process can explain. */
bool held_can_take(const struct process *process, const struct batch *batch);

/* Takes ownership, unless there is no memory and it returns false. `probes` may be NULL. */
MUST_USE bool held_put(struct collector *collector, struct process *process, struct probes *probes,
                       struct batch *batch);

/* Gives up a batch that this process can go on with, or returns NULL. */
struct batch *held_take(struct collector *collector, const struct process *process);

/* Queues those that have waited long enough by then. */
void held_queue_due(struct collector *collector, uint64_t now_ns);

void held_each_batch(const struct collector *collector, void (*visit)(const struct batch *batch));
