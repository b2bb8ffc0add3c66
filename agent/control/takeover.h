/* Has a host report for itself once its collector outside has gone.
 *
 * The host has no thread to notice that, so its samples do. Starting a thread allocates and takes the
 * loader's locks, and so has to wait for a moment at which the calling thread is in the middle of neither. */
#pragma once

#include "unwind/walk.h"

/* For the registry: see threads/registry.h. */
void takeover_after_sample(const struct trace *trace);

/* From a wrapper that no signal handler may call. */
void takeover_at_safe_point(void);

/* From one that a signal handler may call, as the process is about to end or exec. */
void takeover_before_departure(void);
