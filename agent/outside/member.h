/* One process of the family, through each program that it runs. */
#pragma once

#include "outside/filter_watch.h"
#include "outside/listener.h"
#include "outside/processes.h"
#include "report/collector.h"

/* For outside/attachment.h. It starts zeroed with each report. */
struct visits {
    uint64_t due_ns;
    uint64_t cpu_ns;  /* the process's clock, as of its last sample or our last visit */
    uint32_t samples; /* as of then */
    unsigned fruitless;
};

struct member {
    struct member *next;
    pid_t pid;
    bool is_surplus; /* there are no descriptors to spare for it, so only what it records itself is known */
    int pidfd;       /* or -1 */
    uint64_t added_ns;

    /* With none, it is waiting to see whether a recorder greets it; or it is another collector's. */
    struct report *report;
    uint64_t waits_until_ns; /* UINT64_MAX if it is another's */
    bool is_unchecked;       /* it is reported meanwhile, since it has been followed from its exec */

    /* Its CPU clock and the time, up to which earlier programs have been reported. */
    uint64_t reported_cpu_ns, reported_ns;
    uint64_t checked_cpu_ns; /* its clock when it was last checked for an exec */
    struct visits visits;

    struct filter_watch filters;

    int root; /* its root folder, for outside/host_files.h; or -1 */
};

/* Reports on a recorder's memory, which takes the place of whatever the member had. */
void member_meet_recorder(struct member *member, struct collector *collector, struct arrival *arrival,
                          const struct view *view);

/* The same for a recorder that has been put into a member that is being watched from outside. Nothing but its
 * samples is taken from it. */
void member_meet_visitor(struct member *member, struct arrival *arrival, const struct view *view);

/* Reports on it with no recorder. `forked_from` is the process whose program it still runs, or NULL. */
void member_watch_from_outside(struct member *member, struct collector *collector,
                               const struct process *forked_from, const struct process_status *status);

/* The same from a fork or an exec that perf_event_open has told of, as it will of the threads and the code.
 */
void member_follow_from_start(struct member *member, struct collector *collector,
                              const struct process *forked_from, const char *name, uint64_t start_ns);

/* A process may have gone by the time that its files are wanted. */
void member_inherit(struct member *member, const struct member *parent);

/* Whether its recorder has seen it call exec, which may have failed. */
bool member_has_tried_exec(const struct member *member);

/* Whether it has become a program that has not greeted the collector. A recorder's process is looked at only
 * if it has tried to, or another message has announced it. */
bool member_has_changed_program(struct member *member, bool is_announced);

/* Notes when it ended, after which nothing is read from /proc. */
void member_note_end(struct member *member);

/* Ends its report, if it has one. The arguments are those of collector_end. */
void member_end_report(struct member *member, struct collector *collector, bool ends_run,
                       uint64_t least_cpu_ns);

/* Whether its recorder has seen it exit. */
bool member_has_exited(const struct member *member);
