/* The damage that this process has found in its database, by whichever means. Any thread. */
#pragma once

#include "base/error.h"

/* Logs it, unless the same words have been logged before. */
G_GNUC_PRINTF(1, 2) void damage_note(const char *format, ...);

bool damage_is_known(void);

/* Has the notes printed instead of logged, for "emberline check". Call it before other threads start. */
void damage_print_notes(void);

/* Notes that something cannot be read or decoded, sets the error unless it is set, and returns false. A
 * decoder also stops when the query's budget is spent, and then that is the error. */
bool damage_fail(GError **error, const char *what);
