/* From 2.41 on, glibc makes every system call at which a thread can be cancelled in the same few helpers.
 * They have no exported names, and would be the leaf of nearly every wait. */
#pragma once

#include "unwind/walk.h"

/* Notes this process's helpers, if it has any. After images_init. */
void cancellation_find_helpers(struct landmarks *landmarks);

/* Makes a trace that ends in a helper end in the program's own call. Signal-safe. */
void cancellation_fold(const struct address_space *space, struct trace *trace);
