/* The store in one SQLite file. docs/internals/storage.md describes it. */
#pragma once

#include "store/backend.h"
#include "store/sqlite/db.h"

struct db *file_reader(struct snapshot *snapshot);

/* Waits for the connection that writes, and starts a transaction. One that `adds` fails if there is no room.
 */
struct db *file_begin(struct database *database, bool adds);
MUST_USE bool file_commit(struct database *database, GError **error);

/* The members of its struct backend, by the file that has them. */

/* debug_files.c */
BACKEND_FUNCTION(put_debug_file) file_put_debug_file;
BACKEND_FUNCTION(list_debug_files) file_list_debug_files;
BACKEND_FUNCTION(find_debug_directory) file_find_debug_directory;
BACKEND_FUNCTION(find_debug_block) file_find_debug_block;

/* rollup_writer.c */
BACKEND_FUNCTION(write_draft) file_write_draft;
BACKEND_FUNCTION(publish) file_publish;

/* scrubber.c. Borrows the connection that writes, the mutex that guards it, and a descriptor of its file,
 * which has checksums. A small file has been verified by the time that it returns. */
struct scrubber *scrubber_create(struct db *db, GMutex *db_mutex, int fd);
void scrubber_destroy(struct scrubber *scrubber); /* Accepts NULL. */

/* services.c */
BACKEND_FUNCTION(list_services) file_list_services;

/* stale.c */
BACKEND_FUNCTION(list_rollups) file_list_rollups;
BACKEND_FUNCTION(find_stale) file_find_stale;
BACKEND_FUNCTION(count_stale) file_count_stale;

/* uploads.c */
BACKEND_FUNCTION(list_dictionaries) file_list_dictionaries;
BACKEND_FUNCTION(list_contents) file_list_contents;
BACKEND_FUNCTION(read_uploads) file_read_uploads;
BACKEND_FUNCTION(read_chunks) file_read_chunks;
BACKEND_FUNCTION(find_labels) file_find_labels;
BACKEND_FUNCTION(find_vector) file_find_vector;
