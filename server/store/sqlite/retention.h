/* Keeps the file within its limits. Its thread drops what is too old or too much, sweeps away what has been
 * dropped, and gives the space back, in short transactions between those of the writer. */
#pragma once

#include "store/sqlite/db.h"
#include "store/store.h"

struct sqlite_retention;

/* Borrows the connection that writes, the mutex that guards it, and a descriptor of its file. */
struct sqlite_retention *sqlite_retention_create(struct db *db, GMutex *db_mutex, int fd,
                                                 struct store_limits limits);

/* Accepts NULL. A sweep that is under way is left for the next run. */
void sqlite_retention_destroy(struct sqlite_retention *retention);

/* Says that there is something to sweep. Any thread. */
void sqlite_retention_wake(struct sqlite_retention *retention);

/* NULL if there is room to add to the file; otherwise why not, for the caller to free. The caller holds the
 * mutex, and ends a transaction before it lets go. */
MUST_USE GError *sqlite_retention_check_room(struct sqlite_retention *retention);
