/* Removing profiles, in two steps. Dropping sets a flag on dictionaries and rollups, which is quick however
 * much they hold, and hides their uploads from every later snapshot. Sweeping then deletes the rows, a few at
 * a time. The flags are in the file, so a sweep goes on after a restart.
 *
 * All of these run within the caller's transaction. */
#pragma once

#include "store/sqlite/db.h"

/* False if there is no such service. The name is free at once. */
bool drop_service(struct db *db, const char *name);

/* Drops every dictionary that ends by `until_ms`, and the metrics, services and debug files that this leaves
 * unused. */
void drop_until(struct db *db, int64_t until_ms);

/* Likewise every dictionary that starts from `from_ms` on. */
void drop_from(struct db *db, int64_t from_ms);

/* Keeps the build's debug file, if it has one, for as long as a dictionary that ends at `until_ms`. */
void drop_postpone_debug_file(struct db *db, const char *build_id, int64_t until_ms);

/* Where the oldest dictionary ends, if that is by `limit_ms`; otherwise 0. Likewise for the newest such. */
int64_t drop_oldest_end_ms(struct db *db, int64_t limit_ms);
int64_t drop_newest_end_ms(struct db *db, int64_t limit_ms);

/* Where the newest dictionary starts, if that is after `limit_ms`; otherwise 0. */
int64_t drop_newest_start_ms(struct db *db, int64_t limit_ms);

/* Whether anything is waiting to be swept. */
bool drop_is_pending(struct db *db);

/* Deletes one small piece of what has been dropped. False if there is none. */
bool drop_sweep(struct db *db);

/* Deletes one upload of a dropped dictionary ahead of its turn. */
void drop_sweep_upload(struct db *db, int64_t upload_id);

/* Deletes a debug file, whether or not it has been dropped. */
void drop_sweep_debug_file(struct db *db, int64_t id);
