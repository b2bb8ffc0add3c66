/* Copying a file's store, whether or not a server has it open. */
#pragma once

#include "store/store.h"

/* Fills the empty file `copy` with the database as it is at one instant, and fails if that is damaged. It
 * never holds up a server, and leaves syncing the copy to the caller. */
MUST_USE bool backup_write(struct store *store, const char *copy, GError **error);
