/* Keeps the agent within what the host's seccomp filters allow.
 *
 * A filter that refuses calls with an error needs nothing. One that may punish a call that the recorder can
 * do without has the gate hold that call back. With any other the recorder makes no more system calls: it
 * goes on counting in memory that it has reserved, and leaves sampling to the collector. */
#pragma once

#include "base/config.h"
#include "confine/calls.h"

/* As the agent starts, before any system call. Closes the gate if it must make none. */
void confinement_discover(void);

/* Notes where a reporter would send. Returns false, having posted a WARNING_SETTING, if one is needed and
 * could not work. */
MUST_USE bool confinement_admits(const struct config *config);

/* Whether a thread of the host may make the calls of those uses; whether it may start a reporter; and whether
 * a reporter that is running may make them. Signal-safe. */
bool confinement_allows(unsigned uses);
bool confinement_allows_reporter(void);
bool confinement_lets_reporter(unsigned uses);

/* A filter that the calling thread is about to install. */
struct installation {
    const struct sock_fprog *filter; /* NULL for anything that forbids all calls, as strict mode does */
    bool is_for_all_threads;
    bool (*install)(struct installation *installation); /* returns whether it has succeeded */
};

/* Gets the agent ready for it, and then calls `install`. Leaves errno as that does. */
void confinement_install(struct installation *installation);
