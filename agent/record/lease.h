/* What a collector that has attached asks of the recorder that it has put into a process: see agent/attached.
 *
 * The recorder records while it has a lease, which the collector's heartbeat renews. */
#pragma once

#include "record/greeting.h"

#define LEASE_FUNCTION "ember_attach"
#define LEASE_MOST_THREADS 32

/* A collector that has shown no sign of life for this long has lost its lease. */
#define LEASE_NS ((uint64_t)5000000000)

/* The greeting comes over a socket that the collector has taken out of the process, and needs no real secret.
 * This also names the memory's file. */
#define LEASE_SECRET "attached------------------------"

/* In shared.lease. */
enum lease {
    LEASE_HELD,
    LEASE_GIVEN_UP, /* by the collector */
    LEASE_EXPIRED,
    LEASE_TAKEN, /* by another collector */
};

enum lease_step {
    LEASE_BEGIN,
    LEASE_DO_CHORES, /* which no thread has taken a sample to do */
    LEASE_END,       /* if it has been given up */
    LEASE_RESTORE,   /* after that, see patch_restore */
};

struct lease_request {
    enum lease_step kind;
    uint32_t layout; /* GREETING_LAYOUT */

    /* For the first. Those threads get timers at once, and any others when the collector sees them run. */
    uint64_t period_ns, memory_bytes;
    uint32_t may_plan, budget_permyriad;
    pid_t tids[LEASE_MOST_THREADS]; /* in the host's own namespace, or 0 */
};

enum lease_answer {
    LEASE_GRANTED,
    LEASE_BUSY,               /* a thread is taking a sample */
    LEASE_NEEDS_FIRST_THREAD, /* it is a child of fork, which only the thread that forked can put in order */
    LEASE_NO_RESOURCES,
    LEASE_OTHER_VERSION,
};
