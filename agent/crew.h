/* The agent's two threads. The sampler takes wall-clock samples and prints notices; it opens no
 * file, and starts and outlives the reporter. Both run with the host's signals blocked. */
#pragma once

#include "base/base.h"

/* The reporter must have been prepared, and the last crew have ended. Returns an errno value. */
int crew_start(void);

/* False in a child of fork, until it starts its own. */
bool crew_is_running(void);

/* Returns whether the crew that is running now had ended by the deadline. Signal-safe. */
bool crew_wait(uint64_t deadline_ns);
