/* Sees the host's forks.
 *
 * An allocator may hold its lock from its own prepare handler until its own child handler, and
 * handlers run in an order that the agent cannot choose. So the agent wraps fork() itself, to wait
 * for the reporter before every handler and to start threads after them all. Forks that glibc makes
 * inside, as for daemon(), pass by the wrapper and are seen from handlers of our own. */
#pragma once

#include <sys/types.h>

#include "control/agent.h"

/* Once. Returns an errno value. */
int fork_install_handlers(void);

/* Before any call that forks. In the parent, the result then goes to agent_release. */
enum agent_hold fork_prepare(void);

/* Around fork() itself, if the first returns true. The second returns `child`. */
bool fork_begin(enum agent_hold *hold);
pid_t fork_end(enum agent_hold hold, pid_t child);
