/* One process's series of uploads: when it is harvested, and what its host has asked for. */
#pragma once

#include "collect/harvest.h"
#include "report/probes.h"

struct collector;

struct report {
    struct report *next;
    struct collector *collector;
    struct process *process;
    enum wanted state;
    struct probes probes;

    /* The rest is its own. */
    struct harvester harvester;
    struct batch *batch;
    bool has_queued;
    uint64_t interval_start_ns, upkeep_due_ns, brief_ns;
    unsigned merged_intervals; /* in the batch */
    uint32_t flush;            /* the last one begun */
    uint64_t flush_mark;       /* how many uploads the queue had been given by then */
    bool flush_is_queued;      /* the upload queue had room for it */
};

/* These three are for report/collector.c. The first returns NULL if there is no memory. */
struct report *report_create(struct collector *collector, struct process *process);
bool report_finish(struct report *report, bool ends_run, uint64_t least_cpu_ns);
void report_destroy(struct report *report);

/* Does what is due, and returns when to call again. */
uint64_t report_work(struct report *report);

/* For a process that has been reported from outside, and now has a recorder. */
void report_meet_recorder(struct report *report);

/* Adds CPU time that the process used before its recorder started. */
void report_add_exec_time(struct report *report, uint64_t cpu_ns);

/* Adds all that has been recorded to the batch, which stays open. */
void report_harvest(struct report *report);

/* Acts on the host's settings and on what it wants, and answers its changes up to that ticket. */
void report_follow_changes(struct report *report, uint32_t ticket);

/* A flush queues the batch, unless the queue is full and it is not urgent. It is answered once the queue has
 * sent that or is failing, or when it is given up. */
bool report_is_asked_to_flush(const struct report *report);
void report_begin_flush(struct report *report, bool is_urgent);
void report_end_flush(struct report *report);
void report_give_up_flush(struct report *report);
