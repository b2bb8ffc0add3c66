#include "store/sqlite/drop.h"

#include "store/sqlite/stale.h"

#define DROP_SERVICES "UPDATE services SET dropped = 1, name = char(10) || id WHERE "

bool drop_service(struct db *db, const char *name)
{
    int64_t id = db_run(db, "SELECT id FROM services WHERE name = ?", DB_VALUES(DB_TEXT(name)));
    const struct db_value *service = DB_VALUES(DB_INT(id));
    db_run(db, "UPDATE dictionaries SET dropped = 1 WHERE service_id = ?", service);
    db_run(db, "DELETE FROM metrics WHERE service_id = ?", service);
    db_run(db, DROP_SERVICES "id = ?", service);
    stale_drop_services(db);
    return id != 0;
}

void drop_until(struct db *db, int64_t until_ms)
{
    const struct db_value *until = DB_VALUES(DB_INT(until_ms));
    db_run(db, "UPDATE dictionaries SET dropped = 1 WHERE dropped = 0 AND until_ms <= ?", until);
    stale_drop_until(db, until_ms);
    db_run(db, "UPDATE debug_files SET until_ms = 0 WHERE until_ms <= ?", until);
    db_run(db, "DELETE FROM metrics WHERE until_ms <= ?", until);
    db_run(db,
           DROP_SERVICES "NOT dropped AND NOT EXISTS"
                         " (SELECT 1 FROM dictionaries WHERE service_id = services.id AND until_ms > ?)",
           until);
    stale_drop_services(db);
}

void drop_from(struct db *db, int64_t from_ms)
{
    const struct db_value *from = DB_VALUES(DB_INT(from_ms));
    db_run(db, "UPDATE dictionaries SET dropped = 1 WHERE dropped = 0 AND until_ms > ?", from);
    stale_drop_from(db, from_ms);
    db_run(db,
           DROP_SERVICES
           "NOT dropped AND NOT EXISTS"
           " (SELECT 1 FROM dictionaries WHERE service_id = services.id AND dictionaries.dropped = 0)",
           NULL);
    db_run(db, "DELETE FROM metrics WHERE service_id IN (SELECT id FROM services WHERE dropped)", NULL);
    stale_drop_services(db);
}

void drop_postpone_debug_file(struct db *db, const char *build_id, int64_t until_ms)
{
    db_run(db, "UPDATE debug_files SET until_ms = ?2 WHERE build_id = ?1 AND until_ms < ?2",
           DB_VALUES(DB_TEXT(build_id), DB_INT(until_ms)));
}

int64_t drop_oldest_end_ms(struct db *db, int64_t limit_ms)
{
    return db_run(db, "SELECT min(until_ms) FROM dictionaries WHERE dropped = 0 AND until_ms <= ?",
                  DB_VALUES(DB_INT(limit_ms)));
}

int64_t drop_newest_end_ms(struct db *db, int64_t limit_ms)
{
    return db_run(db, "SELECT max(until_ms) FROM dictionaries WHERE dropped = 0 AND until_ms <= ?",
                  DB_VALUES(DB_INT(limit_ms)));
}

int64_t drop_newest_start_ms(struct db *db, int64_t limit_ms)
{
    return db_run(db,
                  "SELECT from_ms FROM dictionaries WHERE dropped = 0 AND until_ms > ?1 AND from_ms > ?1 "
                  "ORDER BY until_ms DESC LIMIT 1",
                  DB_VALUES(DB_INT(limit_ms)));
}

/* The next to be swept, or 0. */
static int64_t oldest_dropped(struct db *db)
{
    return db_run(db, "SELECT id FROM dictionaries WHERE dropped = 1 ORDER BY until_ms LIMIT 1", NULL);
}

static int64_t dropped_rollup(struct db *db)
{
    return db_run(db, "SELECT id FROM rollups WHERE state = " ROLLUP_DROPPED " LIMIT 1", NULL);
}

static int64_t dropped_debug_file(struct db *db)
{
    return db_run(db, "SELECT id FROM debug_files WHERE until_ms = 0 LIMIT 1", NULL);
}

bool drop_is_pending(struct db *db)
{
    return oldest_dropped(db) || dropped_rollup(db) || dropped_debug_file(db);
}

void drop_sweep_debug_file(struct db *db, int64_t id)
{
    db_run(db, "DELETE FROM debug_blocks WHERE file_id = ?", DB_VALUES(DB_INT(id)));
    db_run(db, "DELETE FROM debug_files WHERE id = ?", DB_VALUES(DB_INT(id)));
}

static bool sweep_debug_file(struct db *db)
{
    int64_t id = dropped_debug_file(db);
    if (id)
        drop_sweep_debug_file(db, id);
    return id != 0;
}

static bool sweep_rollup(struct db *db)
{
    const struct db_value *rollup = DB_VALUES(DB_INT(dropped_rollup(db)));
    if (db_run(db,
               "DELETE FROM rollup_blobs WHERE id = (SELECT id FROM rollup_blobs WHERE rollup_id = ? LIMIT 1)"
               " RETURNING 1",
               rollup))
        return true;
    db_run(db, "DELETE FROM rollup_builds WHERE rollup_id = ?", rollup);
    return db_run(db, "DELETE FROM rollups WHERE id = ? RETURNING 1", rollup);
}

void drop_sweep_upload(struct db *db, int64_t upload_id)
{
    const struct db_value *upload = DB_VALUES(DB_INT(upload_id));
    db_run(db, "DELETE FROM vectors WHERE upload_id = ?", upload);
    db_run(db, "DELETE FROM series WHERE upload_id = ?", upload);
    db_run(db, "DELETE FROM uploads WHERE id = ?", upload);
}

static bool sweep_upload(struct db *db, int64_t dictionary_id)
{
    int64_t id = db_run(db, "SELECT id FROM uploads WHERE dictionary_id = ? LIMIT 1",
                        DB_VALUES(DB_INT(dictionary_id)));
    if (id)
        drop_sweep_upload(db, id);
    return id != 0;
}

static bool sweep_chunk(struct db *db, int64_t dictionary_id)
{
    return db_run(db,
                  "DELETE FROM dictionary_chunks WHERE id ="
                  " (SELECT id FROM dictionary_chunks WHERE dictionary_id = ? LIMIT 1) RETURNING 1",
                  DB_VALUES(DB_INT(dictionary_id)));
}

/* Deletes a label set that was last used before all of the service's other dictionaries. */
static bool sweep_label_set(struct db *db, int64_t service_id, int64_t dictionary_id)
{
    int64_t next_ms = db_run(
        db, "SELECT until_ms FROM dictionaries WHERE service_id = ? AND id != ? ORDER BY until_ms LIMIT 1",
        DB_VALUES(DB_INT(service_id), DB_INT(dictionary_id)));
    return db_run(db,
                  "DELETE FROM label_sets WHERE id ="
                  " (SELECT id FROM label_sets WHERE service_id = ? AND until_ms < ? LIMIT 1) RETURNING 1",
                  DB_VALUES(DB_INT(service_id), DB_INT(next_ms ? next_ms : INT64_MAX)));
}

/* A row goes only after all that refer to it, so SQLite may give its id to another. */
bool drop_sweep(struct db *db)
{
    int64_t id = oldest_dropped(db);
    if (!id)
        return sweep_rollup(db) || sweep_debug_file(db);
    if (sweep_upload(db, id) || sweep_chunk(db, id))
        return true;
    int64_t service_id =
        db_run(db, "SELECT service_id FROM dictionaries WHERE id = ?", DB_VALUES(DB_INT(id)));
    if (sweep_label_set(db, service_id, id))
        return true;
    db_run(db, "DELETE FROM dictionaries WHERE id = ?", DB_VALUES(DB_INT(id)));
    db_run(db,
           "DELETE FROM services WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM dictionaries WHERE service_id = "
           "?1)",
           DB_VALUES(DB_INT(service_id)));
    return true;
}
