/* Every system call that the agent makes in a host, by what it is for. docs/reference/host.md lists them too.
 */
#pragma once

#include <linux/filter.h>

#include "base/gate.h"

enum use {
    /* The recorder makes all its calls or none, unless they are among those that it can do without. */
    USE_RECORDING = 1 << 0,
    USE_OPTIONAL = 1 << 1,
    /* These go through the C library or libcurl, so the gate cannot hold them back one by one. */
    USE_READING_PROGRAMS = 1 << 2,
    USE_FATAL_SIGNALS = 1 << 3,
    USE_NEW_THREADS = 1 << 4,
    USE_REPORTER = 1 << 5,
    USE_FOLDER = 1 << 6,
    USE_SPOOL = 1 << 7,
    USE_HTTP = 1 << 8,
    USE_NAMES = 1 << 9,
    /* In emberline-collector, which can do without them. */
    USE_OUTSIDE = 1 << 10,
};

/* Whether a set has none of the calls of those uses. Signal-safe. */
bool calls_avoid(const struct call_set *fatal, unsigned uses);

/* Adds the calls that a filter may punish, or that a thread cannot survive being refused. With NULL, for
 * strict mode, it adds all. Signal-safe. */
void calls_judge(const struct sock_fprog *filter, struct call_set *fatal);

/* The same for those uses and the filters that the calling thread has now. Returns as probe_run does. */
MUST_USE int calls_probe(unsigned uses, struct call_set *fatal);
