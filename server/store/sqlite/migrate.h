/* Whose file it is, which format it has, and bringing that up to date. */
#pragma once

#include "store/sqlite/db.h"

/* Accepts an empty file, or one of ours in a format that we know. It reads the header itself, because
 * merely opening and closing a database can make SQLite write to it. */
MUST_USE bool migrate_check_header(int fd, GError **error);

/* Runs the migrations that the file lacks, all or none, and readies the connection for writing. */
MUST_USE bool migrate(struct db *db, GError **error);

/* Gives checksums to a file that has none. Every page needs room for them, so this writes a copy of the file
 * that `db` has open and `*lock_fd` has locked, renames it over the file, and moves the lock to it. On
 * failure, or after a crash, the file is as it was. Either way it closes `db`. */
MUST_USE bool migrate_add_checksums(struct db *db, int *lock_fd, GError **error);
