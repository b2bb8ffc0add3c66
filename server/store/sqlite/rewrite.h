/* Gives checksums to a file that has none. Every page needs room for them, so the file is written afresh. */
#pragma once

#include "store/sqlite/db.h"

/* Puts a copy in the place of the file that `db` has open and `*lock_fd` has locked, and moves the lock to
 * it. On failure, or after a crash, the file holds what it held. Either way it closes `db`. */
MUST_USE bool rewrite_with_checksums(struct db *db, int *lock_fd, GError **error);
