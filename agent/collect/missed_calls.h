/* Estimates the calls that a function had while it was not patched, from the bursts in which it was.
 *
 * A gap is taken to have had the mean rate of the bursts on either side, so the estimate follows a program
 * through its phases. Time is the process's CPU time. */
#pragma once

#include "collect/batch.h"

/* Starts zeroed. */
struct missed_calls {
    double rate;        /* of the last burst, in calls a nanosecond */
    double rate_spread; /* the variance of one burst's rate about that of its gap */
    unsigned bursts;

    /* Not yet taken. */
    double calls, variance;
    uint64_t counted;
};

struct burst {
    uint64_t calls;
    double length_ns, gap_ns;
    double cost_ns; /* the part of its length that went on counting those calls, as far as is known */
};

void missed_calls_add_burst(struct missed_calls *missed, struct burst burst);

/* For a gap that has to be reported before its burst has come. */
void missed_calls_add_gap(struct missed_calls *missed, double gap_ns);

/* Takes the share that goes with some of the `counted` calls; or, with those all taken, the rest. */
struct estimate missed_calls_take(struct missed_calls *missed, uint64_t counted);
