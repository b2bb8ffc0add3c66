/* The agent's two threads. The supervisor starts and outlives the reporter, and prints warnings, for which it
 * shares the host's descriptors; it opens no file. Both run with the host's signals blocked. */
#pragma once

#include "base/base.h"

/* Capabilities belong to threads. Those of a host that is giving its own up must not stay with ours. */
enum capability_policy {
    CAPABILITIES_INHERIT,
    CAPABILITIES_DROP,
};

/* The reporter must have been prepared or parked, and the last threads have ended. Returns an errno value,
 * which is EPERM under a seccomp filter that would not let them work. */
int agent_threads_start(enum capability_policy policy);

/* Parked or not. False in a child of fork, until it starts its own. */
bool agent_threads_are_running(void);

/* Returns whether the threads that are running now had ended by the deadline. Signal-safe. */
bool agent_threads_wait(uint64_t deadline_ns);

/* Ends both threads but keeps their work, for agent_threads_start to resume. Returns whether the kernel sees
 * them gone. If not, they carry on. */
bool agent_threads_park(uint64_t deadline_ns);

/* Once they have finished: waits until the kernel sees them gone, and so past their last system calls. */
void agent_threads_await_end(uint64_t deadline_ns);

/* Whether it is running, and a change of ids that the calling thread is allowed could be refused to it,
 * or the reverse. Keeps errno. */
bool agent_threads_have_other_capabilities(void);
