/* Moves what threads have recorded into a batch, while they keep running. One thread at a time.
 * With a NULL batch it is thrown away instead, which is how a pause is left out. */
#pragma once

#include "collect/batch.h"

struct harvester {
    uint64_t agent_cpu_ns, harvested_ns;
    uint64_t accounted_cpu_ns; /* how much of the process's CPU clock is in some batch, or dropped */
    bool has_seen_refusal;     /* a trie was short of memory, since renewals were last asked for */
};

/* Counts the process's CPU time from now. */
struct harvester harvester_start(void);

/* Takes everything from every thread. `is_last` says that no later harvest will be kept, so what a
 * stalled thread is still writing must be read as it stands. */
void harvest_all(struct harvester *harvester, struct batch *batch, bool is_last);

/* Takes and frees only what is finished with: threads that have gone, and retired tries. */
void harvest_finished(struct harvester *harvester, struct batch *batch);

/* If any thread has run short of memory, asks those that hold much to start afresh. */
void harvest_request_renewals(struct harvester *harvester);

/* Cuts the number off a pool thread's name, so that "worker-1" to "worker-64" are one series. */
void harvest_shorten_name(char *name);
