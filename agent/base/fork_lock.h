/* Keeps fork() away from the agent's calls into the dynamic loader and libcurl. Those take locks
 * that a child would inherit held, and the child's own code may need them. */
#pragma once

#include "base/base.h"

/* Around such a call, on the reporter's thread. */
void fork_lock_enter(void);
void fork_lock_leave(void);

/* For a signal handler: enters only if that takes no wait. */
MUST_USE bool fork_lock_try(void);

/* Waits until the reporter is outside, for a second at most. */
void fork_lock_wait(void);

/* Around a fork, which waits for the reporter for a second at most. */
void fork_lock_prepare(void);
void fork_lock_parent(void);
void fork_lock_child(void);
