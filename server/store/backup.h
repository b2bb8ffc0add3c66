/* Copying a database, whether or not a server has it open. */
#pragma once

#include "base/error.h"

/* Fills the empty file `copy` with the database as it is at one instant. It only reads the database, never
 * holds up its server, and leaves syncing the copy to the caller. Not for a process that has the store open.
 */
MUST_USE bool backup_write(const char *path, const char *copy, GError **error);
