/* Listens to the collector while the command runs, and acts on its notices (schema/launch.h). It ends with
 * the process. */
#pragma once

#include "run/collector.h"
#include "run/debug_fetcher.h"

/* Starts zeroed, but for the first four. */
struct notices {
    const struct collector *collector;   /* May be NULL, if only notices_complain is used. */
    const char *destination;             /* As it is shown. */
    struct debug_sender *debug_sender;   /* Or NULL. */
    struct debug_fetcher *debug_fetcher; /* Or NULL. */

    GMutex lock; /* Of all below. */
    GCond changed;
    bool has_thread, has_complained, is_over, has_outcome;
    struct launch_outcome outcome;
};

/* If no thread can be started, they are read only at the end. */
void notices_start(struct notices *notices);

/* Says why the server is taking nothing, unless that has been said since it last took something. Any thread.
 */
void notices_complain(struct notices *notices, const char *reason);

/* After the news of the command's end. Returns NULL, having said why, if the collector has gone or is stuck.
 */
const struct launch_outcome *notices_await_outcome(struct notices *notices);
