/* The damage that this process has found in its database, by whichever means. Any thread. */
#pragma once

#include "base/error.h"

/* Logs it, unless the same words have been logged before. */
G_GNUC_PRINTF(1, 2) void damage_note(const char *format, ...);

bool damage_is_known(void);

/* For a command whose output is the damage: has the notes printed, and not logged. Before other threads. */
void damage_print_notes(void);

/* Notes that something does not decode, or cannot be read, and sets the error unless it is set. Is false. A
 * decoder also stops when the thread's budget does, and the error is then that. */
bool damage_fail(GError **error, const char *what);
