/* The collector: it samples and harvests some processes, and sends the uploads. The same code runs on a
 * thread inside a host, for that one process, and in `emberline-collector`, for a whole family. One thread
 * uses it. */
#pragma once

#include "report/held.h"
#include "report/report.h"
#include "send/upload_queue.h"

struct collector {
    /* For the owner to set. */
    const struct config *config;                       /* where uploads go */
    uint64_t (*read_own_cpu_ns)(void);                 /* what collecting has cost */
    void (*after_upload)(struct collector *collector); /* may be NULL; see encode_batch */
    struct outside_sampler *outside;                   /* for its processes; may be NULL */

    struct modules modules;
    struct wall wall;
    struct upload_queue queue;
    struct report *reports;
    struct held_batch *held;
    struct recent_receipts receipts;
    uint64_t own_cpu_ns;                   /* that is in some batch */
    uint64_t hosts_cpu_ns;                 /* the same for all its processes, pauses included */
    double recent_own_ns, recent_hosts_ns; /* those two, with all but the last seconds forgotten */
};

#define COLLECTOR_WITH(files, own_cpu)                                                                       \
    ((struct collector){.read_own_cpu_ns = (own_cpu), .modules = MODULES_WITH(files)})

/* Every report must have ended. Frees the uploads that are left. */
void collector_deinit(struct collector *collector);

/* Takes ownership of a process. Returns NULL if there is no memory. */
struct report *collector_add(struct collector *collector, struct process *process);

/* Harvests a process for the last time, and destroys it and its report. `ends_run` is for the process that
 * leads a run. Time is added as [unsampled] until all processes together have `least_cpu_ns`. Returns false
 * if there was no memory to keep its last interval. */
bool collector_end(struct collector *collector, struct report *report, bool ends_run, uint64_t least_cpu_ns);

/* Samples at the full rate for a while, as at a start. */
void collector_restart(struct collector *collector);

/* Does what is due, but for requests, and returns when to call again. */
uint64_t collector_work(struct collector *collector);
