/* Keeps rollups up to date. Whatever would change a rollup marks it stale in the same transaction, so no
 * crash and no order of arrival can leave a query reading one that is out of date. An upload marks only level
 * 0, and the mark moves up as each level is made. No rollup is read while there is a mark within it.
 *
 * All of these run within the caller's transaction. */
#pragma once

#include "store/sqlite/db.h"
#include "store/stale.h"

/* The `state` of a row of `rollups`, for use in SQL. */
#define ROLLUP_WRITING "0"
#define ROLLUP_COMPLETE "1"
#define ROLLUP_DROPPED "2"
#define ROLLUP_SKIPPED "3"
#define ROLLUP_IS_FINISHED "state IN (" ROLLUP_COMPLETE ", " ROLLUP_SKIPPED ")"

void sqlite_insert_marks(struct db *db, const struct stale_marks *marks);

/* For a new debug file: marks the rollups that have named frames of its build. */
void stale_mark_build(struct db *db, const char *build_id);

/* Whether nothing has changed since the mark was read. */
bool stale_is_unchanged(struct db *db, const struct stale_rollup *stale);

/* For a rollup that has been made: removes its mark, and marks the rollup above it. */
void stale_move_mark_up(struct db *db, const struct stale_rollup *stale);

/* Drops the rollups that have anything of uploads from before `until_ms`. Call it before their metrics go. */
void stale_drop_until(struct db *db, int64_t until_ms);
void stale_drop_from(struct db *db, int64_t from_ms);

/* Drops the rollups and the marks of services that have been dropped. */
void stale_drop_services(struct db *db);
