/* The store in one SQLite file. docs/internals/storage.md describes it. */
#pragma once

#include "store/backend.h"
#include "store/sqlite/db.h"

struct db *sqlite_reader(struct snapshot *snapshot);

/* Waits for the writing connection, and starts a transaction. With `adds`, that fails if there is no room. */
struct db *sqlite_begin(struct database *database, bool adds);
MUST_USE bool sqlite_commit(struct database *database, GError **error);

/* The members of its struct backend, by the file that has them. */

/* debug_files.c */
BACKEND_FUNCTION(put_debug_file) sqlite_put_debug_file;
BACKEND_FUNCTION(list_debug_files) sqlite_list_debug_files;
BACKEND_FUNCTION(find_debug_directory) sqlite_find_debug_directory;
BACKEND_FUNCTION(find_debug_block) sqlite_find_debug_block;

/* probes.c */
BACKEND_FUNCTION(put_probe) sqlite_put_probe;
BACKEND_FUNCTION(put_probe_outcomes) sqlite_put_probe_outcomes;
BACKEND_FUNCTION(list_probes) sqlite_list_probes;
BACKEND_FUNCTION(list_probe_outcomes) sqlite_list_probe_outcomes;

/* rollup_writer.c */
BACKEND_FUNCTION(write_rollup_blobs) sqlite_write_rollup_blobs;
BACKEND_FUNCTION(publish_rollup) sqlite_publish_rollup;

/* scrubber.c. Borrows the connection that writes, the mutex that guards it, and a descriptor of its file,
 * which has checksums. A small file has been verified by the time that it returns. */
struct scrubber *scrubber_create(struct db *db, GMutex *db_mutex, int fd);
void scrubber_destroy(struct scrubber *scrubber); /* Accepts NULL. */

/* services.c */
BACKEND_FUNCTION(list_services) sqlite_list_services;

/* stale.c */
BACKEND_FUNCTION(list_rollups) sqlite_list_rollups;
BACKEND_FUNCTION(find_stale) sqlite_find_stale;
BACKEND_FUNCTION(count_stale) sqlite_count_stale;

/* uploads.c */
BACKEND_FUNCTION(list_dictionaries) sqlite_list_dictionaries;
BACKEND_FUNCTION(list_contents) sqlite_list_contents;
BACKEND_FUNCTION(read_uploads) sqlite_read_uploads;
BACKEND_FUNCTION(read_chunks) sqlite_read_chunks;
BACKEND_FUNCTION(find_labels) sqlite_find_labels;
BACKEND_FUNCTION(find_vector) sqlite_find_vector;
