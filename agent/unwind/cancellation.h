/* From 2.41 on, glibc makes every system call at which a thread can be cancelled in the same few helpers.
 * They have no exported names, and would be the leaf of nearly every wait. */
#pragma once

#include "unwind/walk.h"

/* Finds the helpers. Once, after walk_init. */
void cancellation_init(void);

/* Makes a trace that ends in a helper end in the program's own call. Signal-safe; may change errno. */
void cancellation_fold(struct trace *trace);
