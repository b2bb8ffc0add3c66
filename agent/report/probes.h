/* A process's probes: it takes them from the replies to its uploads, as far as its settings allow, and its
 * next upload says what came of each.
 *
 * The server chooses probes by an upload's service and labels. Processes that agree in those are one
 * **audience**, so a reply to one of them holds for all, and for those that start soon after. */
#pragma once

#include "observe/process.h"
#include "probe_protocol.h"
#include "send/receipt.h"

#define PROBES_RECENT 32

struct collector;

/* Starts zeroed. */
struct probes {
    uint64_t audience;
    struct receipt *receipt; /* NULL if it has no probes */
    uint64_t due_ns;         /* when its wishes must next be set */
    uint64_t digest, revision;
};

/* The last receipt of each audience that has probes. A child of fork finds each slot whole. */
struct recent_receipts {
    struct receipt *_Atomic slots[PROBES_RECENT];
};

/* A Process message, and all that it points to. */
struct process_news {
    Ember__Process message;
    char program[THREAD_NAME_BYTES];
    Ember__ProbeOutcome *pointers[PROBE_MAX_PER_SERVICE], outcomes[PROBE_MAX_PER_SERVICE];
    char details[][PROBE_MAX_DETAIL_BYTES + 1];
};

void probes_deinit(struct probes *probes);

/* For a process that is new, or may have other settings, another program or another governor. */
void probes_review(struct probes *probes, const struct process *process,
                   const struct recent_receipts *recent);

/* Starts and ends probes, and returns when to call again. */
uint64_t probes_work(struct probes *probes, struct process *process);

/* Returns something to free(), or NULL if there is no memory. */
struct process_news *probes_describe(struct probes *probes, struct process *process, bool has_ended);

/* Hands out the receipts that the collector's queue has had. Returns whether any has probes. */
bool probes_take_receipts(struct collector *collector);

/* Takes over those of the collector in the parent of a fork. */
void probes_inherit(struct collector *collector, struct recent_receipts *parents);

/* Ends every probe, as when the uploads are to go to another server. */
void probes_forget_all(struct collector *collector);

uint64_t probes_audience(const struct settings *settings, const struct modules *modules, uint32_t program);
