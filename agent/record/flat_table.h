/* The timed calls of record/flat.h, once a process is known to have fibers. Calls then end in any order, and
 * on any thread, so they are kept by stack pointer in one table. That needs no knowledge of whose stack is
 * whose. Lock-free and signal-safe. It uses no vector registers. */
#pragma once

#include "record/flat.h"

/* Makes the table, if there is memory for it. Returns false if that has been tried before. */
bool flat_table_start(void);
bool flat_table_has_started(void);

/* If there is no room, the oldest of a few calls is lost and counted. */
void flat_table_add(const struct flat_call *call);

/* Copies the call that is waiting at `sp`. Its function is NULL if it is from before a fork or a pause. */
MUST_USE bool flat_table_find(uintptr_t sp, struct flat_call *call);
void flat_table_remove(uintptr_t sp);
