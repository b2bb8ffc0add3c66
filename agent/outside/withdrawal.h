/* Takes the patches out of a process that is being left, down to the last byte. */
#pragma once

#include "outside/visit.h"

/* The process is no longer being reported on. If it cannot be visited, its recorder switches the patches off
 * at its next sample, and the next attach sees to the rest. */
void withdrawal_make(struct visitor *visitor, pid_t pid);
